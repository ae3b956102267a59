package slurmconf

import (
	"slices"
	"strconv"

	"github.com/sluice-hpc/sluice/internal/model"
)

const maxRingNodes = 16

// buildTopology reads topology.conf only if TopologyPlugin calls for it, as Slurm does.
func (l *loader) buildTopology() {
	p := l.cluster["TopologyPlugin"]
	plugin := l.choice(p, "topology/flat topology/tree topology/block topology/ring topology/torus3d "+
		"topology/none topology/default topology/3d_torus topology/hypercube topology/node_rank")
	if yaml, exists := l.sibling("topology.yaml"); exists {
		l.noteEffect(position{file: yaml, line: 1, order: MaxFiles + 1}, "topology.yaml, which takes the place of topology.conf,", unsupported)
		return
	}
	path, exists := l.sibling("topology.conf")
	var tables map[string]table
	switch plugin {
	case "topology/tree":
		tables = indexRecords(switchKeys)
	case "topology/block":
		tables = indexRecords(blockKeys, blockSizesKeys)
	case "topology/ring":
		tables = indexRecords(ringKeys)
	default:
		if exists {
			l.notef(position{file: path, line: 1, order: MaxFiles + 1}, "this file is not read, since TopologyPlugin names no tree, block or ring")
		}
		return
	}

	faults := len(l.faults)
	records := map[string][]section{}
	for _, ln := range l.read(p.at, path) {
		keys, found := tables[fold(ln[0].key)]
		if !found {
			l.faultf(ln[0].at, "%.60s does not start a line of topology.conf under %s", ln[0].key, plugin)
			continue
		}
		kind := keys[fold(ln[0].key)].name
		records[kind] = append(records[kind], l.section(ln, keys))
	}
	if len(l.faults) > faults {
		return
	}
	if len(records["SwitchName"])+len(records["BlockName"])+len(records["RingName"]) == 0 {
		l.faultf(p.at, "%s=%s, but %s describes no network", p.key, p.value, path)
	}
	l.readSwitches(records["SwitchName"])
	l.readBlocks(records["BlockName"], records["BlockSizes"])
	l.checkRings(records["RingName"])
}

// byName indexes records, and refuses a name that is used twice.
func (l *loader) byName(records []section, nameKey string) map[string]int {
	places := map[string]int{}
	for i, s := range records {
		name := s[nameKey]
		if first, repeated := places[name.value]; repeated {
			l.faultf(name.at, "%s=%.60s is already defined at %s", name.key, name.value, records[first][nameKey].at)
			continue
		}
		places[name.value] = i
	}
	return places
}

func (l *loader) readSwitches(records []section) {
	places := l.byName(records, "SwitchName")
	var switches []model.Switch
	for _, s := range records {
		sw := model.Switch{Name: s["SwitchName"].value, Nodes: l.knownNodes(s["Nodes"]), Children: l.expand(s["Switches"])}
		if s["Nodes"].given() && s["Switches"].given() {
			l.faultf(s["SwitchName"].at, "switch %.60s has both Nodes and Switches", sw.Name)
		}
		for _, child := range sw.Children {
			if _, exists := places[child]; !exists {
				l.faultf(s["Switches"].at, "Switches: no SwitchName line defines %s", child)
				return
			}
		}
		switches = append(switches, sw)
	}
	l.config.Topology.Switches = switches

	above, done := make([]bool, len(switches)), make([]bool, len(switches))
	var visit func(int)
	visit = func(i int) {
		if done[i] {
			return
		}
		above[i], done[i] = true, true
		for _, child := range switches[i].Children {
			if above[places[child]] {
				l.faultf(records[i]["Switches"].at, "Switches: %s would be below itself; it is defined at %s", child, records[places[child]]["SwitchName"].at)
			}
			visit(places[child])
		}
		above[i] = false
	}
	for i := range switches {
		visit(i)
	}
}

func (l *loader) readBlocks(records, sizes []section) {
	t := &l.config.Topology
	l.byName(records, "BlockName")
	for _, s := range records {
		t.Blocks = append(t.Blocks, model.Block{Name: s["BlockName"].value, Nodes: l.knownNodes(s["Nodes"])})
	}
	if len(sizes) == 0 {
		return
	}
	p := sizes[len(sizes)-1]["BlockSizes"]
	for _, word := range p.words() {
		size, err := strconv.Atoi(word)
		if err != nil || size <= 0 {
			l.faultf(p.at, "%s: %.60q is not a number of nodes", p.key, word)
			return
		}
		if len(t.BlockSizes) > 0 {
			last := slices.Max(t.BlockSizes)
			if ratio := size / last; size%last != 0 || ratio&(ratio-1) != 0 {
				l.faultf(p.at, "%s: %d is not %d times a power of two", p.key, size, last)
			}
		}
		t.BlockSizes = append(t.BlockSizes, size)
	}
}

func (l *loader) checkRings(records []section) {
	l.byName(records, "RingName")
	for _, s := range records {
		if len(l.knownNodes(s["Nodes"])) > maxRingNodes {
			l.faultf(s["Nodes"].at, "a ring has at most %d nodes", maxRingNodes)
		}
	}
}
