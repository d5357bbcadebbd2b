package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/ingest"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

// This file lets a copy drive pipelines with files that are not the source's.

// NewPipeline works on a topic in today's shape.
func (j *Job) NewPipeline(topic string) (*Pipeline, error) {
	t, err := j.topic(topic)
	if err != nil {
		return nil, err
	}
	t.pass = newPass(nil, time.Time{}, source.Files{})
	return t.pipelineOf(t.journal, t.shape, catalog.ContentID(string(t.settings))), nil
}

// Drive is a pass that does the given work for each pipeline.
func (j *Job) Drive(ctx context.Context, work map[*Pipeline]func(context.Context) error) error {
	byTopic := map[*Topic]func(context.Context) error{}
	for p, do := range work {
		byTopic[p.topic] = do
	}
	topics := slices.SortedFunc(maps.Keys(byTopic), func(a, b *Topic) int { return cmp.Compare(a.name, b.name) })
	j.warnOfUnknownTopics()
	defer j.warnOfUnknownFields()
	return j.visit(ctx, topics, func(ctx context.Context, t *Topic) error { return byTopic[t](ctx) })
}

// Convert reads rows of another tree, and has them committed a batch at a time.
func (p *Pipeline) Convert(ctx context.Context, inputs iter.Seq[ingest.Input], commit func(context.Context, *ingest.Batch) error) error {
	if err := p.leaveOutErased(ctx); err != nil {
		return err
	}
	how := p.batching(func(ctx context.Context, b *ingest.Batch) error {
		p.topic.job.converted.Store(true)
		return commit(ctx, b)
	})
	how.Leave = func(*ingest.File) {} // since any error of an input ends the reading
	err := p.Reader.InputsInBatches(ctx, inputs, how)
	if errors.Is(err, route.ErrUntold) {
		return tree.Usagef("%w", err)
	}
	return err
}

// Name is the topic's.
func (p *Pipeline) Name() string { return p.topic.name }

// Settings are what the journal keeps of today's shape.
func (p *Pipeline) Settings() json.RawMessage { return p.topic.settings }

func (p *Pipeline) Observe(kind job.EventKind, name string, count int64) {
	p.topic.observe(kind, name, count)
}
