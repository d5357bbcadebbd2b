package clone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/ingest"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/merge"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/run"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

// This file copies one topic. Each entry in the copy's catalog names its origins, so what
// is done is known from the same commit that did it.

const (
	// smallOutput is the average size below which a store's latency counts for more than memory.
	smallOutput = 32 << 10
	maxTries    = 5
)

// copier works on one topic.
type copier struct {
	*copying
	*run.Pipeline
	// from is nil if the old tree has nothing of the topic.
	from       *tree.Topic
	isExcluded bool
	counts     Counts
	// isHarmed says that some old outputs could not be read whole.
	isHarmed bool
}

func (c *copier) run(ctx context.Context) error {
	if c.from != nil && c.from.Bytes < smallOutput*int64(c.from.Count) {
		c.Reader.Threads = job.MaxOpenOutputs
	}
	if c.from != nil {
		if err := c.from.OrderByTime(c.Merger.Template.TimeStep()); err != nil {
			return err
		}
	}
	tries := 0
	return c.Journal.Update(ctx, func(ctx context.Context, change *journal.Change) error {
		tries++
		switch {
		case c.Journal.Ledger.IsOwn():
			return errInUse
		case tries > maxTries:
			return errors.New("other processes keep changing the copy")
		}
		c.counts = Counts{Topic: c.Name()}
		c.Merger.HasNoUnknown = tries == 1 && !c.hasUnknown && !c.options.ManyBuckets
		c.Merger.WasEmpty = c.Merger.HasNoUnknown && c.Journal.LastCommit().IsZero()
		known, err := c.review(ctx)
		if err != nil {
			return err
		}
		if err := c.removeOutdated(ctx, change, known); err != nil {
			return err
		}
		if err := c.copyUnits(ctx, change, known); err != nil {
			return err
		}
		return c.inherit(ctx, change)
	})
}

// copyUnits reads those that the copy lacks.
func (c *copier) copyUnits(ctx context.Context, change *journal.Change, known origins) error {
	if c.from == nil {
		return nil
	}
	var failure error
	var skipped Counts
	lacking := func(yield func(ingest.Input) bool) {
		for u, err := range c.units(ctx) {
			failure = err
			if err != nil {
				return
			}
			if o := known[u.name]; o.standing == current || o.standing == kept {
				c.skip(u, o, &skipped)
			} else if !yield(u) {
				return
			}
		}
	}
	c.Observe(job.FilesPlanned, "", int64(c.from.Count))
	err := c.Convert(ctx, lacking, func(ctx context.Context, b *ingest.Batch) error { return c.commitUnits(ctx, change, b) })
	c.counts.Old += skipped.Old
	c.counts.LeftOut += skipped.LeftOut
	return cmp.Or(err, failure)
}

// skip counts a unit that an earlier copy has taken. Of one that has no entry, only the rows that it gave are known.
func (c *copier) skip(u *unit, o origin, counts *Counts) {
	rows := max(u.catalogedRows(), o.rows)
	counts.Old += rows
	if !c.Selection.IsWholeTopics() || len(c.Selection.Periods) > 0 || !c.erased.IsEmpty() || len(c.Reader.Projects) > 0 || len(u.files) > 1 {
		counts.LeftOut += rows - o.rows
	}
	c.Observe(job.SkippedDone, "", 1)
	c.Observe(job.FilesPlanned, "", -int64(len(u.files)))
}

// commit has the catalog complete from the first, since the tree was empty.
func (c *copier) commit(ctx context.Context, change *journal.Change, written []*merge.Written) error {
	if !c.options.ManyBuckets {
		change.Catalog.SetCoverage(catalog.Complete)
	}
	return c.Commit(ctx, change, written, nil)
}

func (c *copier) commitUnits(ctx context.Context, change *journal.Change, b *ingest.Batch) error {
	for _, file := range b.Files {
		u := file.Input.(*unit)
		origin, isForeign := catalog.Origin{Name: u.name.String(), Version: u.version()}, u.isForeign() || !c.isWhole()
		for _, part := range file.Parts {
			part.Origin, part.Foreign = origin, isForeign
		}
	}
	if b.Rows > 0 {
		change.Catalog.UseShape(c.Settings(), true)
	}
	result, err := c.Merger.Write(ctx, change, merge.Work{Parts: b.Parts()})
	for _, obstacle := range result.Blocked {
		err = cmp.Or(err, fmt.Errorf("%v: %s", obstacle.Output, obstacle.Cause))
	}
	if err != nil {
		return err
	}
	b.FreeRows()
	if err := c.commit(ctx, change, result.Written); err != nil {
		return err
	}
	for _, file := range b.Files {
		c.counts.LeftOut -= file.Records - file.Withheld - file.Erased
		for _, old := range file.Input.(*unit).files {
			c.countRead(old)
		}
	}
	return nil
}

func (c *copier) countRead(file *tree.File) {
	c.counts.Old += file.Rows
	c.counts.LeftOut += file.Rows
	c.Observe(job.FileRead, file.Path.String(), file.Rows)
	if !file.Fault.IsDamage() {
		return
	}
	if file.Entry != nil {
		c.counts.Old += max(file.Entry.Rows-file.Rows, 0)
	}
	c.isHarmed = true
	c.Observe(job.FileDamaged, file.Path.String(), 1)
}

// inherit gives a whole copy the ledger that describes its rows.
func (c *copier) inherit(ctx context.Context, change *journal.Change) error {
	if !c.isWhole() {
		return nil
	}
	after, err := journal.ReadParent(ctx, c.From.Target, c.Name())
	if err != nil {
		return err
	}
	// The first run compares all source files that may have rows which the copy lacks, such as those of other projects.
	mayLack := c.isHarmed || len(c.Reader.Projects) > 0
	from := journal.Inheritance{Before: c.ledgers[c.Name()], After: after, Settings: c.Settings(), MayLack: mayLack, Harmed: c.isHarmed}
	if from.Before == nil { // a journal that has begun since may know of rows that were not read
		from.Before, from.MayLack = after, mayLack || !after.LastCommit().IsZero()
	}
	if c.from != nil {
		from.Earlier, err = c.from.FormsIn(c.Merger.Shape)
	}
	if err != nil {
		return err
	}
	if from.Moved() {
		c.log.Warn("the old tree was being written: stop its service, and copy again before the service moves", "topic", c.Name())
	}
	if err := change.Inherit(from); err != nil {
		return err
	}
	return c.commit(ctx, change, nil)
}

func isDamaged(files []*tree.File) bool {
	return slices.ContainsFunc(files, func(file *tree.File) bool { return file.Fault.IsDamage() })
}
