package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// acceptedAtOnce is the outputs of one commit. A stop loses no more work, and a service gets its turn between two.
const acceptedAtOnce = 1000

// Accept makes the catalog say what the selected part of a tree holds. It takes unknown and changed
// outputs in as they are, and lost ones out. It can be stopped and run again.
func Accept(ctx context.Context, options Options) error {
	options.fillIn()
	state := journal.Options{Target: options.Tree.Target, Registry: options.Registry, Log: options.Log}
	survey, err := options.surveyWithSoundPages(ctx, state)
	if err != nil {
		return err
	}
	defer survey.Close()
	isWhole := options.Selection.IsAll()
	err = options.eachTopic(ctx, survey, func(ctx context.Context, topic *tree.Topic) error {
		// A file that cannot be placed may be any topic's.
		a := &acceptance{Options: options, survey: survey, topic: topic, journal: journal.New(topic.Name, state), leftSome: survey.Unplaced() != nil}
		err := a.acceptTopic(ctx)
		isWhole = isWhole && !a.leftSome
		return err
	})
	if err := cmp.Or(err, survey.Unplaced()); err != nil || !isWhole {
		return err
	}
	return journal.NoteAllEntered(ctx, state.Target)
}

// surveyWithSoundPages prepares the tree for writing once it is known to be one, and gives up the pages that are damaged.
func (o *Options) surveyWithSoundPages(ctx context.Context, state journal.Options) (*tree.Survey, error) {
	survey, err := o.survey(ctx)
	if err != nil {
		return nil, err
	}
	err = journal.Prepare(ctx, state)
	if err == nil {
		_, err = journal.Identify(ctx, state)
	}
	isOutdated := false
	for _, topic := range survey.Topics {
		if err != nil || topic.Err != nil || !topic.HasState {
			continue
		}
		var dropped []string
		dropped, err = journal.New(topic.Name, state).DropDamagedPages(ctx)
		for _, name := range dropped {
			o.Log.Warn("gave up a damaged page of the catalog: its outputs are taken in as they are", "page", name)
			isOutdated = true
		}
	}
	if err == nil && !isOutdated {
		return survey, nil
	}
	survey.Close()
	if err != nil {
		return nil, err
	}
	return o.survey(ctx)
}

// acceptance is the work on one topic.
type acceptance struct {
	Options
	survey  *tree.Survey
	topic   *tree.Topic
	journal *journal.Journal
	// lost are the entries whose files the listing lacks, by their hashes. A file that has one of those was moved.
	lost map[string]*catalog.Entry
	// leftSome says that an output could not be read, and so has no entry.
	leftSome bool
}

func (a *acceptance) acceptTopic(ctx context.Context) error {
	if err := a.findMoved(ctx); err != nil {
		return err
	}
	// That is about the order of the catalog, so each page is written once.
	byTime := func(file *tree.File) (int64, bool) { return file.Match.Span.From.Unix(), true }
	for files, err := range parallel.Chunks(a.topic.FilesBy(ctx, catalog.Query{}, byTime), acceptedAtOnce) {
		if err == nil {
			err = a.journal.Update(ctx, func(ctx context.Context, change *journal.Change) error { return a.accept(ctx, change, files) })
		}
		if err != nil {
			return err
		}
	}
	if !a.Selection.IsWholeTopics() {
		return nil
	}
	err := a.journal.Update(ctx, func(_ context.Context, change *journal.Change) error {
		change.Ledger.AcceptLoss()
		if !a.leftSome {
			change.Catalog.SetCoverage(catalog.Complete)
		}
		return nil
	})
	for _, loss := range a.topic.Losses {
		a.Report(OutputFault{Topic: a.topic.Name, Fault: tree.Lost, Cause: loss, Accepted: err == nil})
	}
	return err
}

// findMoved refuses to give up an output that seems to be in the tree still, but where no reader would find it.
func (a *acceptance) findMoved(ctx context.Context) error {
	a.lost = map[string]*catalog.Entry{}
	names := map[string]target.Path{}
	for file, err := range a.topic.Files(ctx) {
		if err != nil {
			return err
		}
		if file.Fault == tree.Lost {
			a.lost[file.Entry.Hash], names[path.Base(file.Path.Name)] = file.Entry, file.Path
		}
	}
	for other, err := range a.survey.Others() {
		if err != nil || len(names) == 0 {
			return err
		}
		lost, isNamesake := names[path.Base(other.Path.Name)]
		if isNamesake && other.Kind == tree.StrayFile && cmp.Or(other.Match.Topic, a.topic.Name) == a.topic.Name {
			return fmt.Errorf("%v is lost, and may have been moved to %v, which is no place for an output: move it back, or out of the tree", lost, other.Path)
		}
	}
	return nil
}

func (a *acceptance) accept(ctx context.Context, change *journal.Change, files []*tree.File) error {
	erased, err := a.journal.Erasures(ctx)
	if err != nil {
		return err
	}
	err = parallel.Each(ctx, job.MaxOpenOutputs, files, func(ctx context.Context, file *tree.File) error {
		err := a.enter(ctx, change, erased, file)
		if corrupt, ok := errors.AsType[tree.CorruptError](err); ok {
			file.Fault, file.Cause = tree.Unreadable, corrupt
			return nil
		}
		return err
	})
	if err == nil {
		err = change.Commit(ctx)
	}
	if err != nil {
		return err
	}
	for _, file := range files {
		a.observeRead(file)
		fault := faultOf(file)
		fault.Accepted = file.Fault != tree.Unreadable && file.Fault != tree.Erased
		a.leftSome = a.leftSome || !fault.Accepted
		if file.Fault != "" {
			a.Report(fault)
		}
	}
	return nil
}

// enter gives an output a true entry, unless it has one.
func (a *acceptance) enter(ctx context.Context, change *journal.Change, erased catalog.Erasures, file *tree.File) (err error) {
	file.Entry, err = change.Catalog.LiveEntry(ctx, file.Path) // which a run may have changed since the survey
	if err != nil || file.Entry != nil && a.isEnoughListed(file) {
		return err
	}
	output, err := file.Open(ctx)
	if output == nil {
		if err == nil && file.Fault == tree.Lost && file.Entry != nil {
			change.Catalog.Enter(file.Entry.Tombstone())
		}
		return err
	}
	defer output.Close()
	if file.Entry == nil && file.Fault != tree.Erased {
		file.Fault = tree.Unknown
	}
	if file.Fault == "" {
		return nil
	}
	entry, err := a.describe(ctx, file, output)
	if err != nil {
		return fmt.Errorf("%v: %w", file.Path, err)
	}
	if erased.Sieve(file.Match.Topic).ErasesSomeOf(&entry) {
		file.Fault = tree.Erased
	}
	if file.Fault != tree.Erased {
		entry.Accept()
		change.Catalog.Enter(entry)
	}
	return nil
}

// describe takes an entry that is known to have the file's bytes, since the rows may not tell whose they are. Else it reads those.
func (a *acceptance) describe(ctx context.Context, file *tree.File, output *tree.Output) (catalog.Entry, error) {
	hash, err := tree.Hash(output.Bytes())
	if err != nil {
		return catalog.Entry{}, err
	}
	known := a.lost[hash]
	if file.Entry != nil && file.Entry.Hash == hash {
		known = file.Entry
	}
	if known != nil {
		entry := *known
		entry.Path = file.Path
		return entry, nil
	}
	if file.Encoding.Format == nil {
		return catalog.Entry{}, tree.CorruptError{Cause: errors.New("it has changed, and the settings do not say how to read it")}
	}
	entry, err := file.Scan(ctx, output)
	if err != nil {
		return entry, err
	}
	return entry, output.Attribute(&entry, file.Entry, a.journal.Catalog.Coverage())
}
