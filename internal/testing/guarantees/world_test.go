// Package guarantees tests "exactly once" under faults, in one process: see docs/guarantees.md.
package guarantees

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/avrotest"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
)

const (
	topic       = "steps"
	stateFolder = ".restructure/" + topic + "/"
	// checkpointGap is the number of commits after which a small ledger gets a checkpoint.
	checkpointGap = 32
)

// setup is what stays the same in a world.
type setup struct{ objects, deduplicate, redis bool }

var setups = []setup{{false, false, true}, {false, true, false}, {true, false, false}, {true, true, true}}

func (s setup) String() string {
	name := map[bool]string{false: "local", true: "objects"}[s.objects]
	return name + map[bool]string{true: "+dedup"}[s.deduplicate] + map[bool]string{true: "+redis"}[s.redis]
}

type file struct {
	data     []byte
	modified time.Time
}

// files are by slash-separated name. A name that ends in a slash is a folder.
type files map[string]file

// world is all that outlasts a process: the sink's files, the target and Redis.
type world struct {
	setup
	withdrawal
	t    *testing.T
	root string // of a local target
	disk *disk  // nil unless the power can be cut

	mutex   sync.Mutex
	sources files
	store   files
	// parent is the tree that is copied, if one is.
	parent files
	// Redis holds these four.
	offsets  []byte
	ours     []byte
	bound    offsets.Identity
	mirrored bool
	// want counts, by number, the rows that the sink's files have ever held.
	want    map[int]int
	written map[[2]int]bool
	// numbers are those in each source file, and deleted those of the files that the cleaner took.
	numbers map[string][]int
	deleted []int
	waiting []*call
	// epochs counts how often each partition was re-created, and restored says that the state once went back.
	epochs   [2]int
	restored bool
	follower follower
}

func newWorld(t *testing.T, s setup) *world {
	w := &world{setup: s, t: t, sources: files{}, store: files{}, want: map[int]int{}, written: map[[2]int]bool{}, numbers: map[string][]int{}}
	if !s.objects {
		w.root = t.TempDir()
	}
	return w
}

// fork gives a function that makes copies of the world as it is now, with the given target.
func (w *world) fork(tree files) func(*testing.T) *world {
	saved := &world{}
	saved.copyFrom(w)
	return func(t *testing.T) *world {
		fork := newWorld(t, w.setup)
		fork.copyFrom(saved)
		fork.withdraw(fork.extent)
		fork.addToTree(tree)
		return fork
	}
}

func (w *world) copyFrom(other *world) {
	w.follower = follower{other.follower.cursor, maps.Clone(other.follower.copies)}
	w.withdrawal, w.parent = other.withdrawal, maps.Clone(other.parent)
	w.bound, w.mirrored, w.ours = other.bound, other.mirrored, other.ours
	w.sources, w.offsets, w.want = maps.Clone(other.sources), other.offsets, maps.Clone(other.want)
	w.written, w.numbers, w.deleted = maps.Clone(other.written), maps.Clone(other.numbers), slices.Clone(other.deleted)
}

// number names a record. One in eight equals the one before it, so that equal rows must be counted.
// Under deduplication another equals an earlier one, which is often in an output already.
func (w *world) number(partition, offset int) int {
	if offset%8 == 1 {
		offset--
	} else if offset%8 == 6 && w.deduplicate {
		offset -= 4
	}
	return 1000*w.series(partition) + offset
}

// series is another number for each partition and epoch.
func (w *world) series(partition int) int {
	return partition + 2*w.epochs[partition]
}

func sourceName(partition, start int) string {
	return fmt.Sprintf("in/%s/partition=%d/%[1]s+%[2]d+%010d.avro", topic, partition, start)
}

// sink writes, or rewrites, the file of the offsets from start up to end. Both are even.
func (w *world) sink(partition, start, end int) {
	name := sourceName(partition, start)
	var records []any
	w.numbers[name] = nil
	for offset := start; offset < end; offset++ {
		n := w.number(partition, offset)
		records = append(records, avrotest.Numbered("study", "user"+strconv.Itoa(n/2%2), float64(w.firstHour+int64(3600*hourOf(n))), n))
		w.numbers[name] = append(w.numbers[name], n)
		if !w.written[[2]int{w.series(partition), offset}] && (w.want[n] == 0 || !w.deduplicate) {
			w.want[n]++
		}
		w.written[[2]int{w.series(partition), offset}] = true
	}
	w.sources[name] = file{avrotest.File{Schema: avrotest.NumberedSchema, PerBlock: 2}.Bytes(records...), time.Now().Add(-time.Hour)}
}

// commitNothing moves the journal on, as other processes would, and so prunes it.
func (w *world) commitNothing(commits int) {
	other := journal.New(topic, journal.Options{Target: w.newProcess("other").target(), Converts: true})
	must(w.t, other.Update(context.Background(), func(ctx context.Context, change *journal.Change) error {
		for range commits {
			change.Ledger.DropNotices()
			must(w.t, change.Commit(ctx))
		}
		return nil
	}))
}

// tree gives the files on the target, state and all.
func (w *world) tree() files {
	if w.objects {
		return maps.Clone(w.store)
	}
	return readFolder(w.t, w.root)
}

// outputs is tree without the state, which has most of the files.
func (w *world) outputs() files {
	if w.objects {
		return w.tree()
	}
	return readFolder(w.t, w.root, ".restructure")
}

func readFolder(t *testing.T, root string, leftOut ...string) files {
	tree := files{}
	must(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if slices.Contains(leftOut, name) {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() {
			tree[name+"/"] = file{}
			return err
		}
		info, err := entry.Info()
		must(t, err)
		data, err := os.ReadFile(filepath.Join(root, name))
		tree[name] = file{data, info.ModTime()}
		return err
	}))
	return tree
}

// addToTree leaves other files as they are.
func (w *world) addToTree(tree files) {
	if w.objects {
		maps.Copy(w.store, tree)
		maps.DeleteFunc(w.store, func(name string, _ file) bool { return strings.HasSuffix(name, "/") })
	} else {
		writeFolder(w.t, w.root, tree)
	}
}

// remove takes a file from the target, as another program might.
func (w *world) remove(name string) {
	delete(w.store, name)
	if !w.objects {
		must(w.t, os.Remove(filepath.Join(w.root, name)))
	}
}

func writeFolder(t *testing.T, root string, tree files) {
	// The files of a tree that share their bytes are one file under two names.
	linked := map[*byte]string{}
	for name, file := range tree {
		must(t, os.MkdirAll(filepath.Join(root, path.Dir(name)), 0o755))
		if strings.HasSuffix(name, "/") {
			continue
		}
		name = filepath.Join(root, name)
		if len(file.data) > 0 {
			if first, ok := linked[&file.data[0]]; ok {
				must(t, os.Link(first, name))
				continue
			}
			linked[&file.data[0]] = name
		}
		must(t, os.WriteFile(name, file.data, 0o644))
		must(t, os.Chtimes(name, file.modified, file.modified))
	}
}

// count reads the outputs with the standard library alone, and counts rows by extension and number.
func count(t *testing.T, tree files) map[string]map[int]int {
	counts := map[string]map[int]int{}
	for name, file := range tree {
		if !strings.HasPrefix(name, "study/") || strings.HasSuffix(name, "/") || path.Base(name) == "schema-"+topic+".json" {
			continue
		}
		extension, content := path.Ext(name), io.Reader(bytes.NewReader(file.data))
		var err error
		if extension == ".gz" {
			content, err = gzip.NewReader(content)
			must(t, err)
		}
		rows, err := csv.NewReader(content).ReadAll()
		if err != nil || len(rows) < 2 || extension != ".csv" && extension != ".gz" {
			t.Fatalf("%s is no whole output: %v\n%s", name, err, file.data)
		}
		if counts[extension] == nil {
			counts[extension] = map[int]int{}
		}
		for _, row := range rows[1:] {
			n, err := strconv.Atoi(row[4])
			must(t, err)
			counts[extension][n]++
		}
	}
	return counts
}

// requireHeld checks that no row is repeated, and that those with the given numbers are there.
func (w *world) requireHeld(tree files, numbers []int) {
	w.t.Helper()
	counts := count(w.t, tree)
	for extension, rows := range counts {
		for n, times := range rows {
			if times > w.want[n] {
				w.t.Fatalf("record %d is in the %s files %d times, want %d", n, extension, times, w.want[n])
			}
		}
	}
	// Only a state that has forgotten a commit lets other settings write its rows again.
	// And deduplication is by file, so a record that Kafka has twice may be in one of each.
	for n, times := range counts[".csv"] {
		if times+counts[".gz"][n] > w.want[n] && !w.restored && (!w.deduplicate || n%1000%8 != 2) {
			w.t.Fatalf("record %d is in both the .csv and the .gz files", n)
		}
	}
	for _, n := range numbers {
		if counts[".csv"][n]+counts[".gz"][n] < w.want[n] && (!w.begun || !w.isErased(n)) {
			w.t.Fatalf("record %d is lost", n)
		}
	}
}

var staging = regexp.MustCompile(`^` + regexp.QuoteMeta(stateFolder) + `\d+[^/]*-`)

// requireExactlyOnce ends each test: it counts the rows, looks for staging, and has the product verify and audit itself.
func (w *world) requireExactlyOnce(p *process) {
	w.t.Helper()
	tree := w.tree()
	all := slices.Collect(maps.Keys(w.want))
	w.requireHeld(tree, all)
	for name := range tree {
		if staging.MatchString(name) {
			w.t.Fatalf("staging is left: %s", name)
		}
	}
	// A Redis that is rolled back too has lost the offsets of cleaned files, and an erasure takes records out of files.
	if w.redis && !w.restored && !w.inSources {
		w.requireMirrored()
	}
	findings, err := p.job().Verify(context.Background(), false)
	if err != nil || len(findings) > 0 {
		w.t.Fatalf("verify: %+v, %v", findings, err)
	}
	w.requireCatalogued()
}

// requireMirrored checks that the original would convert none of the files again.
func (w *world) requireMirrored() {
	w.t.Helper()
	held := map[[2]int]bool{}
	var value struct {
		Partitions []struct {
			Partition int
			Ranges    []struct{ From, To int }
		}
	}
	must(w.t, json.Unmarshal(w.offsets, &value))
	for _, partition := range value.Partitions {
		for _, r := range partition.Ranges {
			for offset := r.From; offset <= r.To; offset++ {
				held[[2]int{partition.Partition, offset}] = true
			}
		}
	}
	written := map[[2]int]bool{}
	for at := range w.written {
		written[[2]int{at[0] % 2, at[1]}] = true
	}
	if !maps.Equal(held, written) {
		w.t.Fatalf("Redis has %s, want the offsets %v", w.offsets, w.written)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
