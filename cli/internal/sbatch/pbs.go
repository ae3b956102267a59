package sbatch

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

func pbsOptions() []foreignOption {
	return []foreignOption{
		same('a', "begin"), same('A', "account"), same('d', "chdir"), same('e', "error"), same('J', "array"),
		same('M', "mail-user"), same('N', "job-name"), same('o', "output"), same('p', "nice"), same('q', "partition"),
		same('t', "array"), switched('h', "--hold"), switched('V', "--export=ALL"),
		ignored('c'), ignored('k'), ignored('S'),
		valued('j', func(t *translation, value string) error { // The streams are joined unless -e parts them.
			if value != "oe" {
				t.ignored = append(t.ignored, "-j")
			}
			return nil
		}),
		valued('l', pbsResources),
		valued('m', pbsMail),
		valued('r', func(t *translation, value string) error {
			option, known := map[string]string{"y": "--requeue", "n": "--no-requeue"}[value]
			if !known {
				return fmt.Errorf("-r %s is neither y nor n", value)
			}
			t.args = append(t.args, option)
			return nil
		}),
		valued('v', func(t *translation, value string) error {
			t.add("export", "ALL,"+value)
			return nil
		}),
		valued('W', func(t *translation, value string) error {
			list, found := strings.CutPrefix(value, "depend=")
			if !found {
				return fmt.Errorf("-W %s is not supported", value)
			}
			t.add("dependency", list)
			return nil
		}),
	}
}

func pbsMail(t *translation, letters string) error {
	var events []string
	for _, letter := range letters {
		event, known := map[rune]string{'a': "FAIL", 'b': "BEGIN", 'e': "END", 'n': "NONE"}[letter]
		if !known {
			return fmt.Errorf("-m %s is not made of a, b, e and n", letters)
		}
		events = append(events, event)
	}
	t.add("mail-type", strings.Join(events, ","))
	return nil
}

// pbsResources reads a list such as "walltime=1:00:00,nodes=2:ppn=4".
func pbsResources(t *translation, list string) error {
	for item := range strings.SplitSeq(list, ",") {
		settings := []string{item}
		if strings.HasPrefix(item, "nodes=") || strings.HasPrefix(item, "select=") {
			settings = strings.Split(item, ":")
		}
		counts := map[string]int{}
		for _, setting := range settings {
			name, value, _ := strings.Cut(setting, "=")
			option, known := map[string]string{
				"walltime": "time", "nodes": "nodes", "select": "nodes", "procs": "ntasks", "ppn": "ntasks-per-node",
				"mpiprocs": "ntasks-per-node", "ncpus": "mincpus", "mem": "mem", "pmem": "mem-per-cpu", "file": "tmp",
				"gpus": "gpus-per-node", "ngpus": "gpus-per-node", "naccelerators": "gpus-per-node", "nice": "nice",
			}[name]
			if !known {
				return fmt.Errorf("the resource %q is not supported", setting)
			}
			t.add(option, value)
			counts[name], _ = strconv.Atoi(value) // The option reports what is not a number.
		}
		if cpus, tasks := counts["ncpus"], cmp.Or(counts["mpiprocs"], counts["ppn"]); tasks > 0 && cpus > tasks && cpus%tasks == 0 {
			t.add("cpus-per-task", strconv.Itoa(cpus/tasks))
		}
	}
	return nil
}
