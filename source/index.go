package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
)

const (
	namesPerPage     = 1000
	parallelListings = 16
)

// IndexOptions say what is listed, and how often a [TailLister] is. Zero is every time.
type IndexOptions struct {
	Naming *Naming
	// FullInterval is the time between full listings. These find new folders, and rewritten files.
	FullInterval time.Duration
	// EmptyInterval is the time between listings of a partition whose files have all gone.
	EmptyInterval time.Duration
	// WasConverted is asked of a file that earlier releases took for another topic, and keeps it there. Its calls do not overlap.
	WasConverted func(ctx context.Context, topic, path string) (bool, error)
}

// Index finds the sink files under some inputs, and remembers them to save requests.
// It is for one goroutine.
type Index struct {
	source   Source
	options  IndexOptions
	inputs   []*input
	lastFull time.Time
	gone     map[string]time.Time // paths forgotten since the last listing, and when
}

type input struct {
	name, path string
	*IndexOptions
	skipped   skipTally            // in the last listing of the whole
	files     []*brief             // in the order listed, which leaves little to sort
	objects   int                  // in the last listing of the whole, sink files or not
	emptied   map[string]time.Time // series without files, and when they were last listed
	refused   []error
	isTree    bool
	sparkLogs map[Object][]string // the paths in each file of a log
	asking    sync.Mutex          // WasConverted
}

// Listing is what the inputs hold.
type Listing struct {
	// Topics gives files in the order of their rows: by folder, partition and start offset.
	Topics map[string]Files
	// Full is set unless the source is a [TailLister] between its full listings.
	Full bool
	// Missing has an error for each input that does not exist.
	Missing []error
	// Refused has an error for each table or other tree among the inputs, whose files are left out.
	Refused []error
	// Skipped are the files that are not read, by extension. Markers such as _SUCCESS are left out.
	Skipped []Skipped

	// trees are the roots that have the state of an output tree.
	roots, trees []string
}

// MayBeOutput tells a file that may belong to a tree which is itself an input.
func (l *Listing) MayBeOutput(file *File) bool {
	return file.Partition < 0 && isUnderAny(l.trees, file.Path)
}

// Covers tells whether a path is under one of the inputs that exist.
func (l *Listing) Covers(path string) bool { return isUnderAny(l.roots, path) }

func isUnderAny(roots []string, path string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		_, ok := below(root, path)
		return ok
	})
}

// below gives the rest of a path that is root or lies under it, and otherwise nothing.
func below(root, path string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, root)
	if ok && (rest == "" || rest[0] == '/' || root == "" || strings.HasSuffix(root, "/")) {
		return rest, true
	}
	return "", false
}

// NewIndex makes no request yet.
func NewIndex(source Source, inputs []string, options IndexOptions) *Index {
	var naming Naming
	if options.Naming != nil {
		naming = *options.Naming
	}
	if len(naming.Formats) == 0 {
		naming.Formats = []string{"avro"}
	}
	options.Naming = &naming
	index := &Index{source: source, options: options, gone: map[string]time.Time{}}
	for _, name := range inputs {
		index.inputs = append(index.inputs, &input{name: name, IndexOptions: &options, emptied: map[string]time.Time{}})
	}
	return index
}

// Forget drops a file that is gone.
func (x *Index) Forget(path string) { x.gone[path] = time.Now() }

func (x *Index) dropGone() {
	if len(x.gone) == 0 {
		return
	}
	for _, in := range x.inputs {
		in.files = slices.DeleteFunc(in.files, func(file *brief) bool {
			when, gone := x.gone[file.path()]
			if gone {
				in.emptied[file.shared.series] = when // unless the series turns out to have others
			}
			return gone
		})
	}
	clear(x.gone)
}

// List looks for new files, and gives all that are known.
func (x *Index) List(ctx context.Context) (*Listing, error) {
	x.dropGone()
	started := time.Now()
	_, costly := x.source.(TailLister)
	listing := &Listing{Topics: map[string]Files{}, Full: !costly || started.Sub(x.lastFull) >= x.options.FullInterval}
	skipped, topics := skipTally{}, map[string][]*brief{}
	for _, in := range x.inputs {
		err := x.refresh(ctx, in, listing)
		if errors.Is(err, fs.ErrNotExist) {
			in.files, in.objects, in.skipped = nil, 0, nil
			listing.Missing = append(listing.Missing, fmt.Errorf("the input %s does not exist", in.name))
			continue
		} else if err != nil {
			return nil, fmt.Errorf("list %s: %w", in.name, err)
		}
		skipped.addAll(in.skipped)
		listing.roots, listing.Refused = append(listing.roots, in.path), append(listing.Refused, in.refused...)
		if in.isTree {
			listing.trees = append(listing.trees, in.path)
		}
		for _, file := range in.files {
			topics[file.shared.Topic] = append(topics[file.shared.Topic], file)
		}
	}
	for topic, files := range topics {
		slices.SortFunc(files, compareFiles)
		// Inputs may overlap.
		files = slices.CompactFunc(files, func(a, b *brief) bool { return compareFiles(a, b) == 0 })
		files = pairKeys(files, x.options.Naming.KeysBesideValues, skipped)
		if len(files) > 0 {
			listing.Topics[topic] = Files{files}
		}
	}
	listing.Skipped = skipped.sorted()
	if listing.Full {
		x.lastFull = started
	}
	return listing, nil
}

func (x *Index) refresh(ctx context.Context, in *input, listing *Listing) (err error) {
	in.path, err = x.source.Resolve(in.name)
	if err != nil {
		return err
	}
	if lister, ok := x.source.(TailLister); ok && !listing.Full {
		// With many partitions and few files, listing everything takes fewer requests.
		tails := in.tails()
		if len(tails) > 0 && len(tails) <= in.objects/namesPerPage {
			return in.listTails(ctx, lister, tails)
		}
	}
	// What is known goes first, or it would be in memory twice. If this listing fails, no tails are left to list instead.
	in.files, in.objects, in.refused, in.isTree = nil, 0, nil, false
	skipped, met := skipTally{}, logs{}
	found, objects, err := in.collect(ctx, x.source.List(ctx, in.path), met, func(path, topic string, reason skipReason) {
		if !listing.Covers(path) { // or an earlier input has counted it
			skipped.add(path, topic, reason)
		}
	})
	if err == nil {
		in.files, in.objects, in.skipped = found, objects, skipped
		err = in.followLogs(ctx, x.source, met)
	}
	if err != nil {
		in.files = nil
	}
	if listing.Full && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		clear(in.emptied)
	}
	return err
}

func (in *input) collect(ctx context.Context, objects iter.Seq2[Object, error], met logs, skip func(string, string, skipReason)) (files []*brief, count int, _ error) {
	briefs := abridger{}
	for object, err := range objects {
		if err != nil {
			return nil, 0, err
		}
		count++
		rest, _ := below(in.path, object.Path) // a link may lead elsewhere, to folders of any name
		folder, _ := path.Split(rest)
		file, former, reason := in.Naming.parse(object)
		switch {
		case met.add(object), hasSkippedFolder(folder), file.Partition < 0 && in.isOutput(object.Path):
		case reason == notSkipped:
			file, err = in.choose(ctx, file, former)
			if err != nil {
				return nil, 0, err
			}
			files = append(files, briefs.abridge(file))
		case reason != marker:
			skip(object.Path, file.Topic, reason)
		}
	}
	return files, count, nil
}

// choose leaves a file in the topic that has its rows.
func (in *input) choose(ctx context.Context, file File, former *File) (File, error) {
	if former == nil || in.WasConverted == nil {
		return file, nil
	}
	in.asking.Lock()
	defer in.asking.Unlock()
	converted, err := in.WasConverted(ctx, former.Topic, file.Path)
	if converted {
		return *former, err
	}
	return file, err
}

// skippedFolder tells whether a folder below an input holds nothing to convert.
// Connect and Hadoop write into these before they commit.
func skippedFolder(name string) bool {
	return strings.HasPrefix(name, ".") && logKinds[name] == "" || name == "+tmp" || name == "_temporary"
}

func hasSkippedFolder(folder string) bool {
	for name := range strings.SplitSeq(folder, "/") {
		if skippedFolder(name) || logKinds[name] != "" && name != icebergFolder {
			return true
		}
	}
	return false
}

func (in *input) isOutput(path string) bool {
	_, inTree := below(in.Naming.Tree, path)
	_, inputInTree := below(in.Naming.Tree, in.path)
	return inTree && !inputInTree
}

// tails gives the series that are due, each with the name to list from.
func (in *input) tails() map[string]string {
	newest, tails := map[string]*brief{}, map[string]string{}
	for _, file := range in.files {
		series := file.shared.series
		last := newest[series]
		switch {
		case series == "":
		case file.waits, file.shared.isKeys && file.whole == nil: // its partner may sort before it
			tails[series] = series
		case last == nil || compareFiles(file, last) > 0:
			newest[series] = file
		}
	}
	for series, file := range newest {
		_, waits := tails[series]
		tails[series] = series
		if file.shared.sorted && !waits {
			tails[series] = file.path()
		}
	}
	for series, listed := range in.emptied {
		if _, ok := tails[series]; ok || series == "" {
			delete(in.emptied, series)
		} else if time.Since(listed) >= in.EmptyInterval {
			tails[series], in.emptied[series] = series, time.Now()
		}
	}
	return tails
}

func (in *input) listTails(ctx context.Context, lister TailLister, tails map[string]string) error {
	var adding sync.Mutex
	byPath := map[string]*brief{}
	err := parallel.Each(ctx, parallelListings, slices.Collect(maps.Keys(tails)), func(ctx context.Context, series string) error {
		found, _, err := in.collect(ctx, lister.ListAfter(ctx, series, tails[series]), logs{}, func(string, string, skipReason) {})
		adding.Lock()
		defer adding.Unlock()
		for _, file := range found {
			byPath[file.path()] = file
		}
		return err
	})
	// A series whose names do not sort is listed from its start, and so gives known files again.
	in.files = slices.DeleteFunc(in.files, func(file *brief) bool { return byPath[file.path()] != nil })
	in.files = slices.AppendSeq(in.files, maps.Values(byPath))
	return err
}
