// Package journal knows what is done. Each topic has a journal on the target: a chain of manifests, each created
// exclusively, that add up to a ledger of source files and a catalog of outputs. [Journal.Update] is the one way
// to change it, and the tree. A commit is finished from its manifest and staging alone, by whoever comes next.
package journal

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/ledger"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

const parallelRequests = 16

// Options are what the journals of one tree share.
type Options struct {
	Target target.Target
	// Registry is nil without Redis.
	Registry offsets.Registry
	// Converts is set for work on source files, which first takes in what the original has done, and keeps Redis up to date.
	Converts bool
	// TakesOver is set for a run, which alone may bind Redis to the tree.
	TakesOver bool
	// ReadOnly keeps commits in memory, and takes no leases.
	ReadOnly bool
	// ManyBuckets says that output may be in other buckets, so that the tree cannot be seen to be empty.
	ManyBuckets bool
	// Log is slog's default unless set.
	Log *slog.Logger
}

func (o Options) log() *slog.Logger { return cmp.Or(o.Log, slog.Default()) }

// Journal is one topic's state. It is for one goroutine; other processes may write the same journal.
type Journal struct {
	// Ledger and Catalog are as of the last Load or commit. Only the journal changes them.
	Ledger  ledger.Ledger
	Catalog catalog.Catalog

	topic   string
	options Options
	head    *manifest
	parent  catalog.Stamp // of the commit before the head
	folder  folder
	// base is the number of the checkpoint that was read, or 0. The sizes of that and of the manifests since are in bytes.
	base               int64
	baseSize, unfolded int
	isPlanning         bool
	// finished is the ID of the last commit that this process knows to be in the tree, and created that of its own last.
	finished, created string
	// refused are the outputs that the target would not take during this Update.
	refused map[target.Path]error
	watch   erasureWatch
}

// New reads nothing yet.
func New(topic string, options Options) *Journal {
	j := &Journal{topic: topic, options: options, refused: map[target.Path]error{}}
	j.reset()
	return j
}

// Read loads a topic's journal for a reader.
func Read(ctx context.Context, in target.Target, topic string) (*Journal, error) {
	j := New(topic, Options{Target: in, ReadOnly: true})
	return j, j.Load(ctx)
}

// Preview gives a journal as an update would find it. It takes no lease and writes nothing.
func Preview(ctx context.Context, topic string, options Options) (*Journal, error) {
	options.ReadOnly = true
	j := New(topic, options)
	return j, j.prepare(ctx)
}

func (j *Journal) reset() {
	j.Ledger = ledger.Empty()
	j.rebase(&manifest{})
}

func (j *Journal) path(name string) string { return j.topic + "/" + name }

// Load catches up with other processes, and changes nothing.
func (j *Journal) Load(ctx context.Context) error {
	if err := j.checkHead(ctx); err != nil {
		return err
	}
	return j.load(ctx)
}

// LastCommit is zero if there is none.
func (j *Journal) LastCommit() time.Time { return j.head.Time }

// LeaseOwner names who is working on the topic, if anyone is.
func (j *Journal) LeaseOwner(ctx context.Context) (string, error) {
	return offsets.LeaseOwner(ctx, j.options.Registry, j.options.Target, j.topic)
}

// HasStaging tells, without a lease, whether a commit is under way or was cut short.
func (j *Journal) HasStaging(ctx context.Context) (bool, error) {
	names, err := j.options.Target.ListState(ctx, j.topic)
	return slices.ContainsFunc(parseFolder(names).files, stateFile.isStaging), err
}

// IsLanding tells that a commit which is not known to be finished changes an output.
func (j *Journal) IsLanding(path target.Path) bool { return j.Catalog.IsInHead(path) && j.isStaged() }

// Published is the last commit that is known to be in the tree.
func (j *Journal) Published() catalog.Stamp {
	if j.isStaged() {
		return j.parent
	}
	return j.head.stamp()
}

// LatestEntry is the catalog's Entry for a reader without a lease.
// If another process has replaced the pages, it loads the journal again.
func (j *Journal) LatestEntry(ctx context.Context, path target.Path) (*catalog.Entry, error) {
	for {
		entry, err := j.Catalog.Entry(ctx, path)
		if !j.pagesWereReplaced(ctx, err) {
			return entry, err
		}
	}
}

// Entries yields those as of [Journal.Published] or later, tombstones included, in the catalog's order.
// It holds one page in memory. If another process replaces the pages meanwhile, it loads the journal again.
func (j *Journal) Entries(ctx context.Context, query catalog.Query) iter.Seq2[catalog.Entry, error] {
	return func(yield func(catalog.Entry, error) bool) {
		var last target.Path
		for again := true; again; {
			again = false
			for entry, err := range j.Catalog.Entries(ctx, query, last, !j.isStaged()) {
				again = j.pagesWereReplaced(ctx, err)
				if again || !yield(entry, err) {
					break
				}
				last = entry.Path
			}
		}
	}
}

// pagesWereReplaced tells a page that another process has pruned from one that is damaged.
func (j *Journal) pagesWereReplaced(ctx context.Context, err error) bool {
	base := j.base
	return errors.Is(err, catalog.ErrDamagedPage) && j.load(ctx) == nil && j.base != base
}
