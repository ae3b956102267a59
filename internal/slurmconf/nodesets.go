package slurmconf

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

// nodeSets returns the NodeSet lines by name. Like Slurm, it looks at a set's
// nodes only when a partition uses it.
func (l *loader) nodeSets(records []section) map[string]section {
	sets := map[string]section{}
	for _, s := range records {
		name := s["NodeSet"]
		if _, isNode := l.nodeIndex[name.value]; isNode {
			l.faultf(name.at, "node set %s has the name of a node", name.value)
		}
		if first := sets[name.value]; first != nil {
			l.notef(name.at, "node set %.60s is already defined at %s, so this line is ignored", name.value, first["NodeSet"].at)
			continue
		}
		sets[name.value] = s
	}
	return sets
}

// members resolves a partition's Nodes into a sorted host list.
func (l *loader) members(p pair, sets map[string]section) (list string, all bool) {
	names := l.resolve(p, sets)
	slices.SortFunc(names, hostlist.Compare)
	return hostlist.Compress(slices.Compact(names)), strings.EqualFold(p.value, "ALL")
}

func (l *loader) resolve(p pair, sets map[string]section) (names []string) {
	if strings.EqualFold(p.value, "ALL") {
		return l.nodesWith(p, func([]string) bool { return true })
	}
	var unknown []string
	for _, name := range l.expand(p) {
		if _, isNode := l.nodeIndex[name]; isNode {
			names = append(names, name)
			continue
		}
		set := sets[name]
		if set == nil {
			unknown = append(unknown, name)
			continue
		}
		names = append(names, l.resolve(set["Nodes"], nil)...)
		if feature := set["Feature"]; feature.given() {
			having := l.nodesWith(feature, func(features []string) bool { return slices.Contains(features, feature.value) })
			if names = append(names, having...); len(having) == 0 {
				l.notef(feature.at, "no node has the feature %.60s", feature.value)
			}
		}
	}
	if len(unknown) > 0 {
		l.faultf(p.at, "%s: no NodeName line defines %.200s", p.key, hostlist.Compress(unknown))
	}
	return names
}

func (l *loader) nodesWith(p pair, match func(features []string) bool) (names []string) {
	if !l.spend(p, len(l.config.Nodes)) {
		return nil
	}
	for i := range l.config.Nodes {
		if node := &l.config.Nodes[i]; match(node.Features) {
			names = append(names, node.Name)
		}
	}
	return names
}
