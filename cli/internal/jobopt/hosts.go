package jobopt

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

// maxHostFileBytes is room for hostlist.MaxHosts long names.
const maxHostFileBytes = 16 << 20

// ReadHosts returns the distinct names, in order, of a host list or, if the
// value has a slash, of the file that it names.
func ReadHosts(value string) ([]string, error) {
	if strings.Contains(value, "/") {
		return readHostFile(value)
	}
	return distinctHosts(value)
}

// readHostFile reads host lists, in which "#" starts a comment and "*N" after a name repeats it.
func readHostFile(path string) ([]string, error) {
	data, err := readFile(path, maxHostFileBytes)
	if err != nil {
		return nil, err
	}
	var list strings.Builder
	for line := range strings.Lines(data) {
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsSeq(line) {
			pieces := strings.Split(word, "*")
			for i := 1; i < len(pieces); i++ {
				pieces[i] = strings.TrimLeft(pieces[i], "0123456789")
			}
			list.WriteString(strings.Join(pieces, "") + " ")
		}
	}
	names, err := distinctHosts(list.String())
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	case len(names) == 0:
		return nil, fmt.Errorf("%s names no node", path)
	}
	return names, nil
}

func distinctHosts(list string) ([]string, error) {
	names, err := hostlist.Expand(list)
	slices.SortFunc(names, hostlist.Compare)
	return slices.Compact(names), err
}

func readFile(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return ReadAtMost(file, path, limit)
}

// ReadAtMost returns all of an input, or stops with an error as soon as it passes the limit.
func ReadAtMost(input io.Reader, name string, limit int64) (string, error) {
	data, err := io.ReadAll(io.LimitReader(input, limit+1))
	if int64(len(data)) > limit {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", name, limit>>20)
	}
	return string(data), err
}
