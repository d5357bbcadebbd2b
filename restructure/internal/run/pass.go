package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

const (
	// parallelTopics hides the latency of commits. One topic alone fills the cores.
	parallelTopics = 4
	maxTurn        = 30 * time.Second
)

// ErrUnfinished says that a pass of a polled job ran out of time, so that the next
// can pick up new files. Every topic has had a turn.
var ErrUnfinished = errors.New("there is more to do")

// never is when a turn ends that has no limit.
var never time.Time

var errTurnOver = errors.New("it is another topic's turn")

// Each lists the inputs, and visits the topics that are not excluded, several at once.
// A topic that fails is logged, and does not stop the others. In a polled job, a topic's
// methods end its turn with an error, which visit must return; it is then visited again.
func (j *Job) Each(ctx context.Context, visit func(context.Context, *Topic) error) error {
	topics, err := j.listAll(ctx, writing)
	if err != nil {
		return err
	}
	return j.visit(ctx, topics, visit)
}

func (j *Job) listAll(ctx context.Context, use use) ([]*Topic, error) {
	if err := j.prepare(ctx, use); err != nil {
		return nil, err
	}
	topics, err := j.list(ctx, true)
	if err == nil {
		j.warnOfUnknownTopics()
	}
	return topics, err
}

// listWithin gives the topics that each scope picks.
func (j *Job) listWithin(ctx context.Context, scopes []Scope) ([]*Topic, error) {
	topics, err := j.list(ctx, false)
	if err != nil {
		return nil, err
	}
	for _, scope := range scopes {
		for _, name := range scope.Topics {
			if !slices.ContainsFunc(topics, func(t *Topic) bool { return t.name == name && t.files.Len() > 0 }) {
				return nil, fmt.Errorf("the topic %s is excluded, or the inputs have no file of it", name)
			}
		}
		topics = slices.DeleteFunc(topics, func(t *Topic) bool { return !scope.hasTopic(t.name) })
	}
	return topics, nil
}

// list gives the topics in order, each set up for a new pass. With unlisted, these include
// topics that have state but no files to work on, since a commit may be waiting to be finished.
func (j *Job) list(ctx context.Context, unlisted bool) ([]*Topic, error) {
	started := time.Now()
	defer j.timed("list", started)
	j.ofTree = &topicsOfTree{read: map[string]otherTopic{}}
	listing, err := j.index.List(ctx)
	if err != nil {
		return nil, err
	}
	if j.options.PollInterval == 0 && len(listing.Missing) > 0 {
		return nil, errors.Join(listing.Missing...)
	}
	for _, err := range listing.Missing {
		j.options.Log.Warn("waiting for an input", "error", err)
	}
	j.warnOfSkipped(listing.Skipped)
	j.skipped, j.refused = listing.Skipped, errors.Join(listing.Refused...)
	names := slices.Collect(maps.Keys(listing.Topics))
	if unlisted && listing.Full {
		known, err := j.topicsWithState(ctx)
		if err != nil {
			return nil, err
		}
		names = append(names, known...)
	}
	slices.Sort(names)
	var topics []*Topic
	for _, name := range slices.Compact(names) {
		t, err := j.topic(name)
		if err != nil {
			return nil, err
		}
		t.pass = newPass(listing, started, listing.Topics[name])
		if t.options.Exclude {
			t.observe(job.SkippedExcluded, "", int64(t.files.Len()))
			t.files = source.Files{}
		} else {
			t.observe(job.TopicKnown, "", 1)
		}
		topics = append(topics, t)
	}
	return topics, j.dropErasedFolders(ctx, topics)
}

// topicsWithState lists the state. That or Redis may be emptied while a service runs, so after the
// first time the tree is identified again.
func (j *Job) topicsWithState(ctx context.Context) ([]string, error) {
	if j.listedState && j.options.PollInterval > 0 {
		use := j.identified
		j.identified = reading
		if err := j.prepare(ctx, use); err != nil {
			return nil, err
		}
	}
	j.listedState = true
	return j.namesWithState(ctx)
}

func (j *Job) topic(name string) (_ *Topic, err error) {
	if t := j.topics[name]; t != nil {
		return t, nil
	}
	options := j.options.Topic(name)
	t := &Topic{
		job: j, name: name, options: options, log: j.options.Log.With("topic", name),
		journal: journal.New(name, j.state(j.options.DryRun)), participants: map[catalog.Participant][]catalog.Participant{},
		pretended: map[string]bool{},
		shape: tree.Shape{
			Encoding: tree.Encoding{Format: j.options.Format, Compression: j.options.Compression},
			Template: cmp.Or(options.Template, j.template), ExcludeFields: options.ExcludeFields, Deduplication: options.Deduplication,
		},
	}
	t.settings, err = t.shape.Describe()
	if err == nil {
		j.topics[name] = t
	}
	return t, err
}

func (j *Job) visit(ctx context.Context, topics []*Topic, visit func(context.Context, *Topic) error) error {
	deadline := time.Now().Add(j.options.PollInterval)
	takeTurns(ctx, topics, deadline, visit)
	// By now it is known whether another topic has the field that these were held for.
	held := slices.DeleteFunc(slices.Clone(topics), func(t *Topic) bool { return !isMisspelt(t.outcome) })
	for _, t := range held {
		t.wasHeld = true
	}
	takeTurns(ctx, held, deadline, visit)
	late := j.undoLateWrites(ctx, topics)
	return cmp.Or(j.conclude(ctx, topics), late)
}

func takeTurns(ctx context.Context, topics []*Topic, deadline time.Time, visit func(context.Context, *Topic) error) {
	queue := make(chan *Topic, len(topics))
	for _, t := range topics {
		queue <- t
	}
	var workers sync.WaitGroup
	for range parallelTopics {
		workers.Go(func() {
			for {
				select {
				case t := <-queue:
					t.takeTurn(ctx, visit)
					if errors.Is(t.outcome, errTurnOver) && time.Now().Before(deadline) {
						queue <- t
					}
				default:
					return
				}
			}
		})
	}
	workers.Wait()
}

func (t *Topic) takeTurn(ctx context.Context, visit func(context.Context, *Topic) error) {
	if interval := t.job.options.PollInterval; interval > 0 {
		t.turnEnds = time.Now().Add(min(interval, maxTurn))
	}
	t.outcome = ctx.Err()
	if t.outcome == nil {
		t.outcome = visit(ctx, t)
	}
	if t.outcome == nil {
		t.outcome = t.failure
	}
	switch {
	case t.outcome == nil, ctx.Err() != nil, errors.Is(t.outcome, errTurnOver), isMisspelt(t.outcome) && !t.wasHeld:
	case errors.Is(t.outcome, target.ErrLocked):
		t.outcome = nil
		t.log.Info("skipped a topic that another process is working on")
		t.observe(job.TopicBusy, "", 1)
	default:
		t.log.Error("a topic failed", "error", t.outcome)
		t.observe(job.TopicFailed, "", 1)
	}
}

func (j *Job) conclude(ctx context.Context, topics []*Topic) error {
	var failed job.TopicsError
	var unfinished error
	for _, t := range topics {
		for file := range t.gone {
			j.index.Forget(file.Path)
			if file.Keys != nil {
				j.index.Forget(file.Keys.Path)
			}
		}
		if errors.Is(t.outcome, errTurnOver) {
			unfinished = ErrUnfinished
		} else if t.outcome != nil {
			failed.Add(t.name, t.outcome)
		}
		t.pass = pass{}
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case failed.Err() != nil:
		return errors.Join(&failed, j.refused, unfinished)
	case j.refused != nil:
		return errors.Join(j.refused, unfinished)
	}
	return unfinished
}
