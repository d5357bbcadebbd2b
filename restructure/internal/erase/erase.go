// Package erase takes rows out of a tree, its state, its old versions and its source files.
// An erasure is a survey, a plan of the files that must change, and updates that carry that out.
package erase

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// strayJournal commits the changes to files that are no topic's outputs. No topic's name starts with a dot.
const strayJournal = ".strays"

var errStateUnseen = tree.Usagef("the tree's state is kept outside it, so give the settings that have its paths.state. " +
	"If that state is gone for good, delete .restructure-state in the tree")

// erasure is one run of [Erase].
type erasure struct {
	Options
	*scope
	state    journal.Options
	listing  tree.Listing
	journals map[string]*journal.Journal
	proofs   []catalog.Proof
	// since is when it was first recorded.
	since time.Time
	// isPlanCurrent says that nobody has written the tree between the first survey and the commits that put the erasure in force.
	isPlanCurrent bool

	// planned are the files of the tree that must change, by the latest survey, and sources the source files.
	planned []*suspect
	sources []*sourceFile

	// survey is the latest. It is closed, and still places paths.
	survey *tree.Survey
	// settled has the files that need no further look, and folders what is known of whose rows each holds.
	settled map[sighting]bool
	folders map[target.Path]holders
	damaged map[target.Path]bool
	schemas map[string]topicSchemas
	// met are all whom the tree or the sources have, and metTopics likewise.
	met       map[catalog.Participant]bool
	metTopics map[string]bool
	// inputs is nil without a source.
	inputs *source.Listing

	files     map[target.Path]ErasedFile
	timeless  map[target.Path]int64
	undecided map[string]string
	receipt   Receipt
}

// Erase removes the selected rows from a tree, and from its state the IDs of which nothing stays. It records the
// selection with salted hashes for its IDs, by which every job leaves such rows out from then on.
// It is safe beside other jobs. After an error or a kill it must be run again.
func Erase(ctx context.Context, options Options) (Receipt, error) {
	typed := options
	options.Users, options.Projects, options.Topics = trimmed(options.Users), trimmed(options.Projects), trimmed(options.Topics)
	e, err := planSelection(ctx, options)
	if err == nil && len(e.receipt.Unmatched) > 0 && e.hasMetAll(typed) { // so the spaces are part of the IDs
		e, err = planSelection(ctx, typed)
	}
	if err != nil {
		return Receipt{}, err
	}
	if len(e.receipt.Unmatched) > 0 && !e.InAdvance {
		return Receipt{}, e.refuseUnmatched()
	}
	e.receipt.Users, e.receipt.Projects = e.Users, e.Projects
	return e.execute(ctx)
}

func planSelection(ctx context.Context, options Options) (*erasure, error) {
	selected, err := options.erasures()
	if err != nil {
		return nil, err
	}
	e, err := makePlan(ctx, options, selected, tree.Listed)
	if err == nil {
		err = cmp.Or(e.checkTimes(ctx), e.checkInputs())
	}
	if err == nil {
		e.receipt.Unmatched, err = e.unmatched(ctx)
	}
	return e, err
}

// Enforce is the [job.Eraser].
func Enforce(ctx context.Context, from tree.Tree, registry offsets.Registry, log *slog.Logger, selected []catalog.Erasure) (changed int, undecided map[string]string, _ error) {
	e, err := makePlan(ctx, Options{Tree: from, Registry: registry, Log: log}, selected, tree.Listed)
	if err != nil {
		return 0, nil, err
	}
	receipt, err := e.execute(ctx)
	return len(receipt.Files), e.undecided, err
}

// Expire erases the rows of each topic that are older than its time, in Unix milliseconds. It records nothing of a topic that has none.
// The options select nothing, and have no source. Only with a listing does it find files that were set aside.
func Expire(ctx context.Context, options Options, before map[string]int64, listing tree.Listing) (Receipt, error) {
	var selected []catalog.Erasure
	for topic, until := range before {
		selected = append(selected, catalog.Expiry(topic, until))
	}
	e, err := makePlan(ctx, options, selected, listing)
	if err != nil {
		return Receipt{}, err
	}
	e.selected = slices.DeleteFunc(slices.Clone(selected), func(one catalog.Erasure) bool {
		return !slices.ContainsFunc(e.planned, func(s *suspect) bool { return s.Match.Topic == one.Topic })
	})
	if len(e.selected) == 0 {
		return e.finalReceipt(), nil
	}
	return e.execute(ctx)
}

// makePlan changes nothing.
func makePlan(ctx context.Context, options Options, selected []catalog.Erasure, listing tree.Listing) (*erasure, error) {
	options.Log = cmp.Or(options.Log, slog.Default())
	options.Tree.Log = options.Log
	if options.Observe == nil {
		options.Observe = func(job.Event) {}
	}
	e := &erasure{
		Options: options, listing: listing, journals: map[string]*journal.Journal{},
		state:   journal.Options{Target: options.Tree.Target, Registry: options.Registry, ReadOnly: options.DryRun, Log: options.Log},
		settled: map[sighting]bool{}, folders: map[target.Path]holders{}, damaged: map[target.Path]bool{},
		met: map[catalog.Participant]bool{}, metTopics: map[string]bool{},
		files: map[target.Path]ErasedFile{}, timeless: map[target.Path]int64{}, undecided: map[string]string{},
	}
	e.Tree.Journal = e.journal
	if sees, err := journal.SeesState(ctx, e.state.Target); err != nil || !sees {
		return nil, cmp.Or(err, errStateUnseen)
	}
	looking := e.state
	looking.ReadOnly = true
	if _, err := journal.Identify(ctx, looking); err != nil {
		return nil, err
	}
	recorded, err := catalog.ReadErasures(ctx, e.state.Target)
	if err != nil {
		return nil, err
	}
	e.scope = newScope(selected, recorded)
	if err := e.planFiles(ctx); err != nil {
		return nil, err
	}
	return e, e.planSources(ctx)
}

func (e *erasure) execute(ctx context.Context) (Receipt, error) {
	for _, left := range e.Left {
		e.leave(left.Path, left.Cause)
	}
	for _, step := range []func(context.Context) error{
		e.begin, e.eraseFiles, e.eraseSources, e.eraseNames, e.eraseTables, e.eraseOldVersions, e.finish,
	} {
		if err := step(ctx); err != nil {
			return Receipt{}, err
		}
	}
	return e.finalReceipt(), nil
}

// begin records the erasure, and makes a commit in each journal. From then on, nobody commits a row of it.
func (e *erasure) begin(ctx context.Context) error {
	now := time.Now().UTC().Truncate(time.Second)
	if e.DryRun {
		e.since = now
		return nil
	}
	if err := journal.Prepare(ctx, e.state); err != nil {
		return err
	}
	if _, err := journal.Identify(ctx, e.state); err != nil {
		return err
	}
	rows := map[catalog.Erasure]int64{}
	for _, s := range e.planned {
		for by, count := range s.rows.gone {
			rows[by] += count
		}
	}
	for _, one := range e.selected {
		proof, err := e.erased.Prove(one, now, rows[one]).Record(ctx, e.state.Target)
		if err != nil {
			return err
		}
		e.proofs = append(e.proofs, proof)
		if at := cmp.Or(proof.At, now); at.After(e.since) {
			e.since = at
		}
	}
	return e.fence(ctx)
}

// fence makes the commits, which no writer gets past without reading the erasures again.
func (e *erasure) fence(ctx context.Context) error {
	surveyed := map[string]catalog.Stamp{}
	for _, topic := range e.survey.Topics {
		surveyed[topic.Name] = topic.Surveyed
	}
	e.isPlanCurrent = e.survey.IsOursAlone()
	return e.eachJournal(ctx, func(_ context.Context, topic string, change *journal.Change) error {
		if topic != strayJournal && e.journal(topic).Published() != surveyed[topic] {
			e.isPlanCurrent = false
		}
		if !e.isByAge() {
			change.Catalog.HideNothing()
		}
		return nil
	})
}

func (e *erasure) eraseTables(ctx context.Context) error {
	if e.Tables == nil {
		return nil
	}
	tables, err := e.Tables(ctx)
	for _, table := range tables {
		if table.Topic != "" && !e.hasTopic(table.Topic) {
			continue
		}
		if err := table.Erase(ctx, e.DryRun); err != nil {
			e.leave(table.Address, err.Error())
			continue
		}
		e.receipt.Tables = append(e.receipt.Tables, table.Address)
		e.deleteOldState(ctx, table.Storage, table.Topic, table.Address)
	}
	return cmp.Or(err, context.Cause(ctx))
}

func (e *erasure) finish(ctx context.Context) error {
	if len(e.undecided) > 0 {
		return nil
	}
	for _, proof := range e.proofs {
		if err := proof.Finish(ctx, e.state.Target); err != nil {
			return err
		}
	}
	return nil
}

func (e *erasure) finalReceipt() Receipt {
	r := e.receipt
	r.Time = time.Now().UTC().Truncate(time.Second)
	r.Files = slices.SortedFunc(maps.Values(e.files), func(a, b ErasedFile) int { return cmp.Compare(a.Path, b.Path) })
	for _, rows := range e.timeless {
		r.Timeless += rows
	}
	for _, path := range slices.Sorted(maps.Keys(e.undecided)) {
		r.Undecided = append(r.Undecided, UndecidedFile{path, e.undecided[path]})
	}
	return r
}

// journal gives the one that all surveys and updates of a topic share.
func (e *erasure) journal(topic string) *journal.Journal {
	if e.journals[topic] == nil {
		e.journals[topic] = journal.New(topic, e.state)
	}
	return e.journals[topic]
}

// update makes a change of this erasure's to a journal.
func (e *erasure) update(ctx context.Context, topic string, plan journal.Plan) error {
	err := e.journal(topic).Update(ctx, func(ctx context.Context, change *journal.Change) error {
		change.Catalog.Erasing(e.erased)
		return plan(ctx, change)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", topic, err)
	}
	return nil
}

// eachJournal updates those of the selected topics.
func (e *erasure) eachJournal(ctx context.Context, plan func(ctx context.Context, topic string, change *journal.Change) error) error {
	topics, err := journal.Topics(ctx, e.state.Target)
	if err != nil {
		return err
	}
	topics = slices.DeleteFunc(topics, func(topic string) bool { return !e.hasTopic(topic) })
	for _, topic := range append(topics, strayJournal) {
		err := e.update(ctx, topic, func(ctx context.Context, change *journal.Change) error { return plan(ctx, topic, change) })
		if err != nil {
			return err
		}
	}
	return nil
}

// leave notes a file that may still hold erased rows. The first cause stands.
func (e *erasure) leave(path, cause string) { e.undecided[path] = cmp.Or(e.undecided[path], cause) }
