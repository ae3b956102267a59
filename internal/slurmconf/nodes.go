package slurmconf

import (
	"cmp"
	"math"
	"strings"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

func (l *loader) buildNodes(records, down []section) {
	for s := range overDefaults(records, "NodeName") {
		l.addNodes(s)
	}
	if p := l.cluster["MaxNodeCount"]; p.given() && l.number("MaxNodeCount") < int64(len(l.config.Nodes)) {
		l.faultf(p.at, "%s=%s is less than the %d nodes that are defined", p.key, p.value, len(l.config.Nodes))
	}
	for _, s := range down {
		l.markDown(s)
	}
}

func (l *loader) addNodes(s section) {
	p := s["NodeName"]
	names := l.expand(p)
	if len(names) == 0 {
		if len(l.faults) == 0 {
			l.faultf(p.at, "%s names no node", p.key)
		}
		return
	}
	if len(l.config.Nodes)+len(names) > MaxNodes {
		l.faultf(p.at, "%s: a cluster has at most %d nodes", p.key, MaxNodes)
		return
	}
	node := model.NodeConfig{NodeSpec: l.hardware(s), Reason: s["Reason"].value}
	if state := s["State"]; state.given() {
		var known bool
		if node.State, known = l.nodeState(state); !known {
			l.refuseWord(state, state.value, "UNKNOWN DOWN DRAIN FAIL FAILING FUTURE CLOUD")
		}
	}
	if node.State == "" {
		node.Reason = ""
	} else {
		node.Reason = cmp.Or(node.Reason, reasonUnset)
	}
	hostnames, addresses := l.perNode(s["NodeHostname"], len(names)), l.perNode(s["NodeAddr"], len(names))
	l.checkPorts(s["Port"], len(names))
	for i, name := range names {
		if first, repeated := l.nodeIndex[name]; repeated {
			l.faultf(p.at, "node %s is already defined at %s", name, l.nodeSources[first]["NodeName"].at)
			return
		}
		if strings.EqualFold(name, "ALL") || strings.ContainsAny(name, `/"`) {
			l.faultf(p.at, "%q cannot be the name of a node", name)
			return
		}
		node.Name, node.Hostname = name, cmp.Or(hostnames(i), name)
		node.Address = cmp.Or(addresses(i), node.Hostname)
		l.nodeIndex[name] = len(l.config.Nodes)
		l.config.Nodes, l.nodeSources = append(l.config.Nodes, node), append(l.nodeSources, s)
	}
}

// perNode expands a list that has one item for all of a line's nodes, or one for each.
func (l *loader) perNode(p pair, nodes int) func(int) string {
	items := l.expand(p)
	if len(items) > 1 && len(items) != nodes {
		l.faultf(p.at, "%s has %d items for %d nodes", p.key, len(items), nodes)
	}
	return func(i int) string {
		if len(items) == 0 {
			return ""
		}
		return items[i%len(items)]
	}
}

func (l *loader) checkPorts(p pair, nodes int) {
	if !p.given() {
		return
	}
	set, err := api.ParseIndexSet(strings.Trim(p.value, "[]"))
	switch {
	case err != nil || set.IsZero() || set.Max() > math.MaxUint16:
		l.faultf(p.at, "%s=%.60q: expected a port or a range of ports", p.key, p.value)
	case set.Len() > 1 && set.Len() != nodes:
		l.faultf(p.at, "%s has %d items for %d nodes", p.key, set.Len(), nodes)
	}
}

func (l *loader) hardware(s section) api.NodeSpec {
	spec := api.NodeSpec{
		MemoryMiB:         min(s.number("RealMemory", 1), maxUnits),
		ReservedMemoryMiB: s.number("MemSpecLimit", 0),
		TmpDiskMiB:        min(s.number("TmpDisk", 0), math.MaxUint32),
		Features:          s["Features"].words(),
		Weight:            uint32(min(s.number("Weight", 1), math.MaxUint32-1)),
	}
	if spec.ReservedMemoryMiB > 0 && spec.ReservedMemoryMiB >= spec.MemoryMiB {
		l.notef(s["MemSpecLimit"].at, "MemSpecLimit is not less than RealMemory, and is ignored")
		spec.ReservedMemoryMiB = 0
	}
	l.countCPUs(s, &spec)
	return spec
}

// countCPUs fills in the counts that a line leaves out, and settles those that
// disagree, as slurmctld does.
func (l *loader) countCPUs(s section, n *api.NodeSpec) {
	count := func(name string) int {
		value := s.number(name, 1)
		if value == 0 {
			l.notef(s[name].at, "%s=0 is taken as 1", s[name].key)
		}
		return int(min(max(value, 1), math.MaxUint16+1))
	}
	n.CPUs, n.Boards, n.CoresPerSocket, n.ThreadsPerCore = count("CPUs"), count("Boards"), count("CoresPerSocket"), count("ThreadsPerCore")
	perSocket := n.CoresPerSocket * n.ThreadsPerCore
	switch {
	case s["SocketsPerBoard"].given():
		if n.Sockets = n.Boards * count("SocketsPerBoard"); s["Sockets"].given() {
			l.notef(s["Sockets"].at, "Sockets is ignored, since SocketsPerBoard is set at %s", s["SocketsPerBoard"].at)
		}
	case s["Sockets"].given():
		n.Sockets = count("Sockets")
	case s["CPUs"].given() && n.CPUs%perSocket == 0:
		n.Sockets = n.CPUs / perSocket
	default:
		n.Sockets = n.Boards
	}
	if n.Sockets < n.Boards {
		l.notef(s["Boards"].at, "Boards is more than the number of sockets, and is taken as 1")
		n.Boards = 1
	}
	if n.Sockets > math.MaxUint16/perSocket {
		l.faultf(s["NodeName"].at, "a node has at most %d threads", math.MaxUint16)
		return
	}
	threads := n.Sockets * perSocket
	if !s["CPUs"].given() {
		n.CPUs = threads
	}
	if n.CPUs != threads && n.CPUs != n.Sockets*n.CoresPerSocket && n.CPUs != n.Sockets {
		l.notef(s["NodeName"].at, "CPUs=%d does not count the sockets, cores or threads of %.60s, and is taken as %d",
			n.CPUs, s["NodeName"].value, threads)
		n.CPUs = threads
	}
}

const reasonUnset = "Set in slurm.conf"

func (l *loader) nodeState(p pair) (state api.NodeAction, known bool) {
	switch word := fold(p.value); {
	case word == "down":
		return api.NodeDown, true
	case strings.HasPrefix(word, "drain"):
		return api.NodeDrain, true
	case strings.HasPrefix(word, "fail"):
		return api.NodeFail, true
	case word == "future":
		l.notef(p.at, "%s=FUTURE is not supported; the nodes start DOWN, and are listed", p.key)
		return api.NodeDown, true
	case word == "cloud":
		l.noteWord(p, p.value, unsupported)
		return "", true
	default:
		return "", oneOf(word, "unknown idle allocated mixed")
	}
}

// markDown applies a DownNodes line. Slurm starts whatever the line says.
func (l *loader) markDown(s section) {
	state := api.NodeDown
	if p := s["State"]; p.given() {
		var known bool
		if state, known = l.nodeState(p); !known {
			l.notef(p.at, "%s=%.60s is not a state, so the line is ignored", p.key, p.value)
			return
		}
	}
	for _, name := range l.knownNodes(s["DownNodes"]) {
		if node := &l.config.Nodes[l.nodeIndex[name]]; state != "" {
			node.State, node.Reason = state, cmp.Or(s["Reason"].value, reasonUnset)
		}
	}
}

// knownNodes expands a list in which Slurm passes over names that are not of nodes.
func (l *loader) knownNodes(p pair) (known []string) {
	var unknown []string
	for _, name := range l.expand(p) {
		if _, exists := l.nodeIndex[name]; exists {
			known = append(known, name)
		} else {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) > 0 {
		l.notef(p.at, "%s: no NodeName line defines %.200s", p.key, hostlist.Compress(unknown))
	}
	return known
}
