package source

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

// This file deals with folders in which a log, and not the listing, says which files count.

const (
	sparkFolder   = "_spark_metadata"
	icebergFolder = "metadata"
	stateFolder   = ".restructure"
)

// logKinds names the owners of such logs, by their folders.
var logKinds = map[string]string{
	sparkFolder: "Spark table", "_delta_log": "Delta table", ".hoodie": "Hudi table", icebergFolder: "Iceberg table", stateFolder: "output tree",
}

// logFolder is where a log is: in a root, which ends in a slash unless it is blank.
type logFolder struct{ root, name string }

// logs has the files of each log that a listing met. Only those of Spark are kept.
type logs map[logFolder][]Object

// add takes a file if it is part of a log.
func (l logs) add(file Object) (taken bool) {
	folder, base := path.Split(file.Path)
	root, name := path.Split(strings.TrimSuffix(folder, "/"))
	switch {
	case logKinds[name] == "", name == icebergFolder && !strings.Contains(base, ".metadata.json"):
		return false
	case name == sparkFolder:
		l[logFolder{root, name}] = append(l[logFolder{root, name}], file)
	default:
		l[logFolder{root, name}] = nil
	}
	return true
}

// findAbove looks for logs in the folders above an input, which may be only a part of a table.
func (l logs) findAbove(ctx context.Context, source Source, input string) error {
	for inner := input; strings.Trim(inner, "/") != ""; {
		root, name := path.Split(strings.TrimSuffix(inner, "/"))
		for folder := range logKinds {
			// A sink may write to a folder of a tree, such as one at the root of a bucket.
			if folder == stateFolder || folder == icebergFolder && name != "data" && name != icebergFolder {
				continue
			}
			if err := l.findIn(ctx, source, root+folder); err != nil {
				return err
			}
		}
		inner = root
	}
	return nil
}

func (l logs) findIn(ctx context.Context, source Source, folder string) error {
	for file, err := range source.List(ctx, folder) {
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) { // access may end at the input
			return nil
		} else if err != nil {
			return err
		}
		if l.add(file) && path.Base(folder) != sparkFolder {
			return nil
		}
	}
	return nil
}

// followLogs drops the files that Spark has not committed, and refuses those of tables:
// a table keeps old versions of its rows, and has them again in new files when it is compacted.
func (in *input) followLogs(ctx context.Context, source Source, met logs) error {
	if !slices.ContainsFunc(in.files, func(b *brief) bool { return b.shared.Partition < 0 }) {
		return nil // the files of both have no offsets
	}
	if err := met.findAbove(ctx, source, in.path); err != nil {
		return err
	}
	readBefore := in.sparkLogs
	in.sparkLogs = map[Object][]string{}
	for _, log := range slices.SortedFunc(maps.Keys(met), func(a, b logFolder) int { return cmp.Compare(a.root+a.name, b.root+b.name) }) {
		if log.name == stateFolder {
			if path.Clean(log.root) == path.Clean(in.path) { // one that is itself an input is meant
				in.isTree = true
			} else {
				in.refuse(log, errors.New("its rows are converted already: move it out of the inputs, or use copy"))
			}
			continue
		}
		if log.name != sparkFolder {
			in.refuse(log, errors.New("its files may hold rows that are deleted or repeated: export it to files of their own"))
			continue
		}
		committed, err := in.readSparkLog(ctx, source, met[log], readBefore)
		if err != nil {
			in.refuse(log, err)
			continue
		}
		in.drop(log.root, notCommitted, func(rest string) bool {
			// The log has the paths of the place that Spark wrote to.
			return !slices.ContainsFunc(committed[path.Base(rest)], func(logged string) bool { return strings.HasSuffix(logged, "/"+rest) })
		})
	}
	return nil
}

func (in *input) refuse(log logFolder, cause error) {
	in.drop(log.root+log.name+"/", marker, func(string) bool { return true })
	if in.drop(log.root, inTable, func(string) bool { return true }) {
		in.refused = append(in.refused, fmt.Errorf("the %s in %s is not read: %w", logKinds[log.name], log.root, cause))
	}
}

// drop takes out the unwanted files below a folder, and tells whether there were any.
func (in *input) drop(folder string, reason skipReason, unwanted func(rest string) bool) bool {
	count := len(in.files)
	in.files = slices.DeleteFunc(in.files, func(b *brief) bool {
		rest, isBelow := strings.CutPrefix(b.path(), folder)
		drops := isBelow && b.shared.Partition < 0 && unwanted(rest)
		if drops && reason != marker {
			in.skipped.add(b.path(), "", reason)
		}
		return drops
	})
	return len(in.files) < count
}

// readSparkLog gives the paths of the committed files, by their names. A compacted batch has all that came before it.
func (in *input) readSparkLog(ctx context.Context, source Source, files []Object, readBefore map[Object][]string) (_ map[string][]string, err error) {
	batchOf := func(file Object) int {
		batch, err := strconv.Atoi(strings.TrimSuffix(path.Base(file.Path), ".compact"))
		if err != nil { // a checksum, or not yet whole
			return -1
		}
		return batch
	}
	slices.SortFunc(files, func(a, b Object) int { return batchOf(b) - batchOf(a) })
	committed := map[string][]string{}
	for _, file := range files {
		if batchOf(file) < 0 {
			break
		}
		paths, known := readBefore[file]
		if !known {
			paths, err = readSparkBatch(ctx, source, file)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path, err)
		}
		in.sparkLogs[file] = paths
		for _, logged := range paths {
			committed[path.Base(logged)] = append(committed[path.Base(logged)], logged)
		}
		if path.Ext(file.Path) == ".compact" {
			break
		}
	}
	return committed, nil
}

// readSparkBatch reads a line with the version, and then a line of JSON for each file.
func readSparkBatch(ctx context.Context, source Source, file Object) (paths []string, _ error) {
	content, err := source.Open(ctx, file)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	lines := bufio.NewReader(content)
	version, err := lines.ReadString('\n')
	if err != nil && err != io.EOF {
		return nil, err
	}
	if strings.TrimSpace(version) != "v1" {
		return nil, errors.New("it does not start with v1")
	}
	for entries := json.NewDecoder(lines); ; {
		var entry struct{ Path, Action string }
		if err := entries.Decode(&entry); err == io.EOF {
			return paths, nil
		} else if err != nil {
			return nil, err
		}
		if unescaped, err := url.PathUnescape(entry.Path); err == nil {
			entry.Path = unescaped
		}
		if entry.Action == "add" {
			paths = append(paths, entry.Path)
		}
	}
}
