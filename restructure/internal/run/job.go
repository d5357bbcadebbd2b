// Package run converts the records of each topic into the output tree, exactly once.
//
// A record goes one way: a [Job] lists the inputs and gives each [Topic] a turn; the topic reads
// its waiting files into batches of rows; each batch is written as whole new versions of the
// outputs that it touches, which the journal commits and puts in place.
package run

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/compress"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/merge"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/rows"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

const batchBytesPerThread = 12 << 20

// Options describe a [Job]. Only Source, Inputs and Target are required.
type Options struct {
	Source source.Source
	Inputs []string
	Index  source.IndexOptions
	Target target.Target
	// Registry is nil without Redis.
	Registry offsets.Registry
	// ManyBuckets must be set if a template picks the bucket.
	ManyBuckets bool

	// Format is CSV by default, and Compression none.
	Format      format.Format
	Compression compress.Compression
	// Topic gives the options of each topic. It must give the same ones each time.
	Topic func(name string) TopicOptions
	// IncludeProjects, if there are any, are the only projects whose records are written.
	IncludeProjects []string
	// OmitSchemaFiles leaves out schema-TOPIC.json.
	OmitSchemaFiles bool
	// NamedTopics are those that have options of their own. One that does not exist holds a topic that it nearly matches.
	NamedTopics []string

	// MinimumAge leaves younger files for a later pass.
	MinimumAge time.Duration
	// Lag is how long a service may take to convert a file that is old enough. Verify leaves a new file alone for that long.
	Lag time.Duration
	// MaxFilesPerTopic limits what one Run converts. Zero is no limit.
	MaxFilesPerTopic int
	// BatchRecords ends a batch with the file that reaches it, unless the batch must grow on disk
	// to be worth the large outputs that it touches. The default is 500,000.
	BatchRecords int64
	// OpenFiles limits the outputs that are worked on at once.
	OpenFiles int
	// Threads sizes the work in flight. The default is GOMAXPROCS.
	Threads int
	// TempDir holds the rows of very large files, and of batches that grow. Blank is the system's.
	TempDir string

	// PollInterval is set for a job that is polled. A missing input is then only a warning,
	// topics take turns, and a pass that outlasts the interval ends with [ErrUnfinished].
	PollInterval time.Duration
	// DryRun does all the work but writes nothing.
	DryRun bool

	// Log is slog's default unless set. Messages are constant: only attributes hold paths.
	Log *slog.Logger
	// Observe is told what happens. It is called concurrently.
	Observe func(job.Event)
}

// TopicOptions are what may differ between topics.
type TopicOptions struct {
	// Exclude leaves the topic alone.
	Exclude bool
	// Template must have the extension of the job's format and compression. Nil is the default one.
	Template *route.Template
	// ExcludeFields, if nil, are those that the tree has recorded for the topic.
	ExcludeFields []string
	Deduplication format.Deduplication
	// Retention, if set, leaves out the records that are older. Removing the rows that have become so is another job.
	Retention time.Duration
}

// Job works on one source and one tree. It does one thing at a time, and remembers
// between passes what saves requests. Any number of jobs may share a tree.
type Job struct {
	options  Options
	erase    job.Eraser
	template *route.Template
	index    *source.Index
	topics   map[string]*Topic
	// These say that a check was made, and converted that there was something to check the fields with.
	prepared, listedState, checkedTopics, checkedFields bool
	converted                                           atomic.Bool

	// identified is the most that the tree was identified for, and treeID its ID then.
	identified use
	treeID     string
	// foundFiles says that the tree was not empty before its first run.
	foundFiles bool
	// refused names the tables in the last listing, which fail the pass.
	refused error
	skipped []source.Skipped

	// matched has the names in excludeFields that were seen to match a field, and ofTree what the pass knows of all topics.
	matched sync.Map
	ofTree  *topicsOfTree
	// warned has the warnings about the inputs that are given only once.
	warned sync.Map

	batchBytes int64
	space      *rows.Space
	workers    *merge.Workers
}

// New makes no request yet.
func New(options Options, erase job.Eraser) (*Job, error) {
	if options.Format == nil {
		options.Format = format.CSV{}
	}
	if options.Compression == nil {
		options.Compression = compress.None()
	}
	if options.Topic == nil {
		options.Topic = func(string) TopicOptions { return TopicOptions{} }
	}
	if options.Observe == nil {
		options.Observe = func(job.Event) {}
	}
	options.Log = cmp.Or(options.Log, slog.Default())
	options.BatchRecords = cmp.Or(max(options.BatchRecords, 0), 500_000)
	options.Threads = cmp.Or(max(options.Threads, 0), runtime.GOMAXPROCS(0))
	options.OpenFiles = min(cmp.Or(max(options.OpenFiles, 0), job.MaxOpenOutputs), max(job.MaxOpenOutputs, options.Threads))
	template, err := route.New(route.Options{Extension: options.Format.Extension() + options.Compression.Extension()})
	batchBytes := int64(min(max(options.Threads, 2), 8)) * batchBytesPerThread
	j := &Job{
		options:    options,
		erase:      erase,
		template:   template,
		topics:     map[string]*Topic{},
		batchBytes: batchBytes,
		space:      &rows.Space{Memory: 2 * batchBytes, TempDir: options.TempDir},
		workers:    merge.NewWorkers(options.OpenFiles, options.Threads, options.TempDir),
	}
	options.Index.WasConverted = (&formerTopics{job: j}).has
	j.index = source.NewIndex(options.Source, options.Inputs, options.Index)
	return j, err
}

// use is what a job does with the tree.
type use uint8

const (
	reading use = iota
	writing
	converting
)

// prepare makes sure that the state and Redis are this tree's and, for work that writes, that the target can be written safely.
func (j *Job) prepare(ctx context.Context, use use) error {
	state := j.state(use == reading || j.options.DryRun)
	state.TakesOver = use == converting
	if !state.ReadOnly && use <= j.identified {
		return nil
	}
	defer j.timed("prepare", time.Now())
	if err := j.checkStill(ctx); err != nil {
		return err
	}
	if !state.ReadOnly && !j.prepared {
		if err := journal.Prepare(ctx, state); err != nil {
			return err
		}
		j.prepared = true
	}
	identity, err := journal.Identify(ctx, state)
	if err == nil && !state.ReadOnly {
		err = checkTakesSources(ctx, state.Target, identity)
	}
	if err != nil {
		return err
	}
	wasEmpty, err := journal.WasEmpty(ctx, j.options.Target)
	if err == nil && !state.ReadOnly {
		j.identified = use
	}
	j.treeID, j.foundFiles = identity.ID, !wasEmpty
	return err
}

func checkTakesSources(ctx context.Context, in target.Target, identity offsets.Identity) error {
	hasPseudonyms, err := journal.HasPseudonyms(ctx, in, identity)
	if err != nil {
		return err
	}
	if hasPseudonyms {
		return tree.Usagef("the tree is an extract under pseudonyms, and source files would bring the real IDs into it: update it with copy")
	}
	return journal.CheckCopied(ctx, in, identity)
}

// checkStill keeps a tree that is gone from being begun again, without its erasures and its catalog.
func (j *Job) checkStill(ctx context.Context) error {
	if j.treeID == "" {
		return nil
	}
	return journal.CheckStill(ctx, j.options.Target, j.treeID)
}

// withoutRedis gives the same job for a tree that must leave Redis to another.
func (j *Job) withoutRedis() (*Job, error) {
	options := j.options
	options.Registry = nil
	options.Log.Info("Redis belongs to another tree, and is not used")
	return New(options, j.erase)
}

func (j *Job) state(readOnly bool) journal.Options {
	o := &j.options
	return journal.Options{Target: o.Target, Registry: o.Registry, Converts: o.Source != nil, ReadOnly: readOnly, ManyBuckets: o.ManyBuckets, Log: o.Log}
}

// Options are those of New, with the defaults.
func (j *Job) Options() Options { return j.options }

// HalveBatches is for rows that come user by user and in time order, so that smaller batches seldom write an output twice.
func (j *Job) HalveBatches() { j.batchBytes, j.space.Memory = j.batchBytes/2, j.space.Memory/2 }
