// Package audit holds a tree against its catalog, and accepts what differs.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// Options describe an [Audit] or an [Accept]. Neither needs source files.
type Options struct {
	Tree      tree.Tree
	Selection tree.Selection
	// Quick reads only the outputs whose size is not the catalog's.
	Quick bool
	// Sample, between 0 and 1, also has that share of the others read: in each audit another.
	Sample float64
	// Remains, if set, tells whether a source file is still there. Otherwise that is taken from the last run.
	Remains func(path string) bool
	// Registry is where Accept takes leases. It is nil without Redis.
	Registry offsets.Registry

	Log *slog.Logger
	// Observe is told of FilesPlanned and FileRead, which are outputs here, and of TopicFailed.
	Observe func(job.Event)
	// Report gets each output that is not as the catalog says, one at a time.
	Report func(OutputFault)
}

func (o *Options) fillIn() {
	o.Log = cmp.Or(o.Log, slog.Default())
	o.Tree.Log = o.Log
	if o.Observe == nil {
		o.Observe = func(job.Event) {}
	}
	if o.Report == nil {
		o.Report = func(OutputFault) {}
	}
}

// OutputFault is an output that is not as the catalog says.
type OutputFault struct {
	Topic string
	// Path is blank for a loss of which no output is known.
	Path  target.Path
	Fault tree.Fault
	// Cause says why it is unreadable, or that it changed before a run last wrote it.
	Cause   error
	Sources Sources
	// Accepted says that the catalog now has it as it is.
	Accepted bool
}

// errUnchecked says that the catalog cannot speak for some outputs.
var errUnchecked = errors.New("some outputs were not checked, since the tree has no whole catalog: " +
	"if its state was lost, restore that or set paths.state, and otherwise enter the outputs with audit --accept")

// Audit holds the selected part of a tree against its catalog. It takes no lease, and changes no output or entry.
// It fails if it could not check that part. Outputs that are not as they should be are no error: they are reported.
func Audit(ctx context.Context, options Options) error {
	options.fillIn()
	survey, err := options.survey(ctx)
	if err != nil {
		return err
	}
	defer survey.Close()
	a := &auditor{Options: options, sample: takeSample(ctx, options)}
	err = options.eachTopic(ctx, survey, a.audit)
	if err == nil && a.isUnchecked {
		err = fmt.Errorf("%w: %w", tree.ErrDamaged, errUnchecked)
	}
	return cmp.Or(err, survey.Unplaced())
}

// survey fails if there is nothing to check, as when a volume is not mounted or a name is misspelt.
func (o *Options) survey(ctx context.Context) (*tree.Survey, error) {
	if _, err := journal.ReadIdentity(ctx, o.Tree.Target); err != nil { // without which no run starts
		return nil, err
	}
	survey, err := o.Tree.Survey(ctx, o.Selection, tree.Listed)
	if err != nil {
		return nil, err
	}
	err = survey.CheckExists(ctx)
	for _, name := range o.Selection.Topics {
		if err == nil && !slices.ContainsFunc(survey.Topics, func(topic *tree.Topic) bool { return topic.Name == name }) {
			err = tree.Usagef("the tree has no topic %s", name)
		}
	}
	if err != nil {
		survey.Close()
		return nil, err
	}
	if survey.IsCataloged { // else only the rows could tell
		survey.NameUnmatched()
	}
	return survey, nil
}

// eachTopic goes on after a topic that fails.
func (o *Options) eachTopic(ctx context.Context, survey *tree.Survey, visit func(context.Context, *tree.Topic) error) error {
	var failed job.TopicsError
	for _, topic := range survey.Topics {
		o.Observe(job.Event{Kind: job.FilesPlanned, Topic: topic.Name, Count: int64(topic.Count)})
		err := visit(ctx, topic)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			o.Log.Error("a topic failed", "topic", topic.Name, "error", err)
			o.Observe(job.Event{Kind: job.TopicFailed, Topic: topic.Name, Count: 1})
			failed.Add(topic.Name, err)
		}
	}
	return failed.Err()
}

func (o *Options) observeRead(file *tree.File) {
	event := job.Event{Kind: job.FileRead, Topic: file.Match.Topic, Name: file.Path.String()}
	if file.Entry != nil {
		event.Count = file.Entry.Rows
	}
	o.Observe(event)
}

func faultOf(file *tree.File) OutputFault {
	return OutputFault{Topic: file.Match.Topic, Path: file.Path, Fault: file.Fault, Cause: file.Cause}
}

// checkedAtOnce keeps the cores and the store busy.
const checkedAtOnce = 256

type auditor struct {
	Options
	sample      sample
	isUnchecked bool
}

func (a *auditor) audit(ctx context.Context, topic *tree.Topic) error {
	if topic.DamagedPage != nil {
		return topic.DamagedPage
	}
	for _, loss := range topic.Losses {
		a.Report(OutputFault{Topic: topic.Name, Fault: tree.Lost, Cause: loss})
	}
	sources := sync.OnceValue(func() remaining { return remainingSources(topic.Journal, a.Remains) })
	for files, err := range parallel.Chunks(topic.Files(ctx), checkedAtOnce) {
		if err == nil {
			err = parallel.Each(ctx, job.MaxOpenOutputs, files, a.check)
		}
		if err != nil {
			return err
		}
		for _, file := range files {
			a.observeRead(file)
			if file.Fault == "" {
				continue
			}
			fault := faultOf(file)
			if file.Fault != tree.Erased {
				fault.Sources = sources().of(file.Entry)
			}
			a.isUnchecked = a.isUnchecked || file.Entry == nil && topic.Journal.Catalog.Coverage() != catalog.Complete
			a.Report(fault)
		}
	}
	return nil
}

// check reads an output, unless the listing is enough or there is nothing to hold it against.
func (a *auditor) check(ctx context.Context, file *tree.File) error {
	if file.Entry == nil && file.Fault != tree.Erased || a.isEnoughListed(file) && !a.sample.has(file.Path) {
		return nil
	}
	return file.Check(ctx)
}

func (o *Options) isEnoughListed(file *tree.File) bool {
	return (o.Quick || o.Sample > 0) && file.Fault == "" && file.Size != target.UnknownSize
}
