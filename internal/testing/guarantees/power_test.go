package guarantees

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
)

var cuts = flag.Int("cuts", 2, "how many random sets of unsynced changes to try at each cut of the power")

// disk watches a real folder, and knows what a power cut could leave of it. A file's bytes are safe once
// the file is synced, and a name once its folder is. Any of the other changes may be lost, in any order.
// A rename may leave both names, but not neither.
type disk struct {
	t       *testing.T
	path    string
	root    *inode
	inodes  []*inode
	pending []*change
	syncing sync.Mutex // a staging syncs its files together
}

type inode struct {
	handle *os.File // open, so that its number is not used again
	info   os.FileInfo
	synced file
	// The entries of a folder, as they are and as they are on the disk.
	live, durable map[string]*inode
}

// change sets a name in a folder, or with no inode removes it.
type change struct {
	folder *inode
	name   string
	inode  *inode
	// renamedTo is the other half of a rename.
	renamedTo *change
	fresh     bool
}

// newDisk takes what is in the folder as durable.
func newDisk(t *testing.T, path string) *disk {
	d := &disk{t: t, path: path}
	d.root = d.inodeAt(path)
	d.watch()
	for _, node := range d.inodes {
		d.flush(node)
	}
	return d
}

func (d *disk) find(info os.FileInfo) *inode {
	if i := slices.IndexFunc(d.inodes, func(node *inode) bool { return os.SameFile(node.info, info) }); i >= 0 {
		return d.inodes[i]
	}
	return nil
}

func (d *disk) inodeAt(path string) *inode {
	info, err := os.Stat(path)
	must(d.t, err)
	if node := d.find(info); node != nil {
		return node
	}
	handle, err := os.Open(path)
	must(d.t, err)
	d.t.Cleanup(func() { _ = handle.Close() })
	d.inodes = append(d.inodes, &inode{handle: handle, info: info, durable: map[string]*inode{}})
	return d.inodes[len(d.inodes)-1]
}

// watch notes what has changed since it last looked.
func (d *disk) watch() {
	added, removed := map[*inode]*change{}, map[*change]*inode{}
	var visit func(folder *inode, path string)
	visit = func(folder *inode, path string) {
		entries, err := os.ReadDir(path)
		must(d.t, err)
		before := folder.live
		folder.live = map[string]*inode{}
		for _, entry := range entries {
			node := d.inodeAt(filepath.Join(path, entry.Name()))
			folder.live[entry.Name()] = node
			if before[entry.Name()] != node {
				added[node] = &change{folder: folder, name: entry.Name(), inode: node, fresh: true}
				d.pending = append(d.pending, added[node])
			}
			if entry.IsDir() {
				visit(node, filepath.Join(path, entry.Name()))
			}
		}
		for _, name := range slices.Sorted(maps.Keys(before)) {
			if folder.live[name] == nil {
				d.pending = append(d.pending, &change{folder: folder, name: name})
				removed[d.pending[len(d.pending)-1]] = before[name]
			}
		}
	}
	visit(d.root, d.path)
	for removal, node := range removed {
		removal.renamedTo = added[node]
	}
}

func (d *disk) sync(handle *os.File) error {
	if d == nil {
		return nil
	}
	d.syncing.Lock()
	defer d.syncing.Unlock()
	d.watch()
	info, err := handle.Stat()
	if node := d.find(info); node != nil {
		d.flush(node)
	}
	return err
}

func (d *disk) flush(node *inode) {
	if !node.info.IsDir() {
		info, err := node.handle.Stat()
		must(d.t, err)
		data, err := io.ReadAll(io.NewSectionReader(node.handle, 0, info.Size()))
		must(d.t, err)
		node.synced = file{data, info.ModTime()}
	}
	landing := d.surviving(func(c *change) bool { return c.folder == node })
	for _, c := range landing {
		c.folder.durable[c.name] = c.inode
	}
	d.pending = slices.DeleteFunc(d.pending, func(c *change) bool { return slices.Contains(landing, c) })
}

// surviving gives the chosen changes in their order, with the new name of each rename whose old name goes.
func (d *disk) surviving(chosen func(*change) bool) []*change {
	kept := map[*change]bool{}
	for _, c := range d.pending {
		if chosen(c) {
			kept[c], kept[c.renamedTo] = true, true
		}
	}
	return slices.DeleteFunc(slices.Clone(d.pending), func(c *change) bool { return !kept[c] })
}

// cut gives what is on the disk if only the chosen changes reached it.
func (d *disk) cut(chosen func(*change) bool) files {
	tree, survivors := files{}, d.surviving(chosen)
	var visit func(folder *inode, path string)
	visit = func(folder *inode, path string) {
		entries := maps.Clone(folder.durable)
		for _, c := range survivors {
			if c.folder == folder {
				entries[c.name] = c.inode
			}
		}
		for name, node := range entries {
			if node != nil && node.info.IsDir() {
				tree[path+name+"/"] = file{}
				visit(node, path+name+"/")
			} else if node != nil {
				tree[path+name] = node.synced
			}
		}
	}
	visit(d.root, "")
	return tree
}

// isNews tells, once, that a manifest or an output has its name but has not been synced.
func (d *disk) isNews() (news bool) {
	for _, c := range d.pending {
		news = news || c.fresh && (strings.HasSuffix(c.name, ".json") || strings.HasSuffix(c.name, ".csv"))
		c.fresh = false
	}
	return news
}

// With kills, each process dies just before it would sync a manifest or an output, and the next,
// a worker and a cleaner in turn, finds things that are there but not durable.
func TestAPowerCutAtAnyMomentLeavesEachRecordOnce(t *testing.T) {
	for _, setup := range setups[:2] {
		for _, story := range stories[:2] {
			for _, kills := range []bool{false, true} {
				t.Run(fmt.Sprint(setup, "/", story.name, "/kills=", kills), func(t *testing.T) {
					t.Parallel()
					var states []func(*testing.T) *world
					synctest.Test(t, func(t *testing.T) { states = cutThePower(newWorld(t, setup), story, kills) })
					for i, state := range states {
						if !inSample(i) {
							continue
						}
						t.Run(fmt.Sprint(i), func(t *testing.T) {
							synctest.Test(t, func(t *testing.T) {
								w := state(t)
								w.requireHeld(w.outputs(), w.deleted)
								w.follow()
								w.requireExactlyOnce(w.newProcess("worker").run(convert))
							})
						})
					}
					t.Logf("%d states", len(states))
				})
			}
		}
	}
}

// cutThePower converts and cleans, and gives each different state that a cut between two calls could leave.
func cutThePower(w *world, story story, kills bool) (states []func(*testing.T) *world) {
	defer w.killAll()
	story.prepare(w)
	w.sink(0, 10, 12)
	w.disk = newDisk(w.t, w.root)
	random, seen := rand.New(rand.NewPCG(1, 1)), map[string]bool{}
	cut := func(chosen func(*change) bool) {
		tree := w.disk.cut(chosen)
		var key strings.Builder
		for _, name := range slices.Sorted(maps.Keys(tree)) {
			fmt.Fprint(&key, name, len(tree[name].data), " ")
		}
		fmt.Fprint(&key, len(w.deleted), string(w.offsets))
		if !seen[key.String()] {
			seen[key.String()] = true
			states = append(states, w.fork(tree))
		}
	}
	for turn := 0; len(w.sources) > 1; turn++ {
		p := w.newProcess("worker")
		p.start([]task{convert, clean}[turn%2])
		for calls := w.calls(); len(calls) > 0; calls = w.calls() {
			w.disk.watch()
			cut(func(*change) bool { return false })
			cut(func(*change) bool { return true })
			for range *cuts {
				cut(func(*change) bool { return random.IntN(2) == 0 })
			}
			w.let(calls[0], map[bool]fate{false: succeeds, true: killed}[kills && w.disk.isNews()])
		}
		if turn == 100 || !p.dead.Load() && p.err != nil {
			w.t.Fatalf("turn %d: %v", turn, causes(p.err))
		}
	}
	return states
}
