package slurmconf

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// reading is the progress through a configuration's files.
type reading struct {
	open        []fs.FileInfo // The chain of Include lines that is being followed.
	count       int
	bytes       int
	clusterName string // The latest seen, for %c.
}

// read returns the lines of a file that was asked for at from.
func (l *loader) read(from position, path string) []line {
	info, text, err := l.files.load(path)
	if err != nil {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		l.faultf(from, "cannot read %s: %v", path, err)
		return nil
	}
	l.files.open = append(l.files.open, info)
	lines := l.scan(path, text)
	l.files.open = l.files.open[:len(l.files.open)-1]
	return lines
}

func (r *reading) load(path string) (fs.FileInfo, string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, "", err
	case !info.Mode().IsRegular():
		return nil, "", errors.New("it is not a regular file")
	case slices.ContainsFunc(r.open, func(open fs.FileInfo) bool { return os.SameFile(open, info) }):
		return nil, "", errors.New("it includes itself")
	case len(r.open) > MaxIncludeDepth:
		return nil, "", fmt.Errorf("includes nest more than %d deep", MaxIncludeDepth)
	case r.count >= MaxFiles:
		return nil, "", fmt.Errorf("a configuration has at most %d files", MaxFiles)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(MaxBytes-r.bytes+1)))
	if r.bytes += len(data); r.bytes > MaxBytes {
		err = fmt.Errorf("the files hold more than %d MiB", MaxBytes>>20)
	}
	return info, string(data), err
}

// sibling returns the path of a file beside slurm.conf, and whether it exists.
func (l *loader) sibling(name string) (string, bool) {
	if l.builtIn {
		return "", false
	}
	path := filepath.Join(l.dir, name)
	_, err := os.Lstat(path)
	return path, !errors.Is(err, fs.ErrNotExist)
}

func includedPath(text string) (path string, isInclude bool) {
	word, rest := cutWord(strings.Trim(text, blanks))
	return strings.TrimLeft(rest, blanks), strings.EqualFold(word, "include")
}

// include returns the lines of the files that an Include line names. A relative
// path starts from the directory of slurm.conf, also in an included file.
func (l *loader) include(at position, text string) (lines []line) {
	if text == "" {
		l.faultf(at, "Include needs the name of a file")
		return nil
	}
	path, rest := cutValue(text)
	if rest != "" {
		l.faultf(at, "Include takes one file, and is followed by %.60q", rest)
		return nil
	}
	if strings.Contains(path, "%c") && l.files.clusterName == "" {
		l.faultf(at, "Include uses %%c before ClusterName is set")
		return nil
	}
	path = strings.ReplaceAll(path, "%c", l.files.clusterName)
	dir := l.dir
	if filepath.IsAbs(path) {
		dir = ""
	}
	if !strings.ContainsAny(path, "*?[") {
		return l.read(at, filepath.Join(dir, path))
	}
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)
	matches, err := filepath.Glob(filepath.Join(literal.Replace(dir), path))
	if err != nil || len(matches) == 0 {
		l.faultf(at, "Include %.200s matches no file", path)
	}
	for _, match := range matches {
		lines = append(lines, l.read(at, match)...)
	}
	return lines
}
