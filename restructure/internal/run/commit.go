package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/ledger"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/ingest"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/merge"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/rows"
)

// This file takes one batch of a run to its commit.

// plan is what is to be done with one file.
type plan struct {
	*ingest.File
	// parts are those that are yet to be written, and isNew says that they need no comparing.
	parts []*rows.Part
	isNew bool
	// whole is false for a file whose other parts an earlier commit has.
	whole bool
}

func (p *Pipeline) commitFiles(ctx context.Context, change *journal.Change, b *ingest.Batch) error {
	p.warnOfFiles(b.Files)
	if err := p.findRestarts(ctx, change, b); err != nil {
		return err
	}
	plans, err := p.plan(ctx, b)
	if err != nil {
		return err
	}
	work, plans, err := p.work(ctx, plans)
	if err != nil {
		return err
	}
	change.Catalog.UseShape(p.topic.settings, true)
	result, err := p.Merger.Write(ctx, change, work)
	if err != nil {
		return err
	}
	whole := map[string]bool{}
	for i, plan := range plans {
		p.enter(change, plan, result.Blocked)
		whole[plan.Path], plans[i].parts = plan.whole, nil
	}
	b.FreeRows()
	if slices.ContainsFunc(plans, func(plan plan) bool {
		return plan.Records > 0 && (plan.isNew || !p.Journal.Ledger.HadRecords(&plan.File.File, plan.Records))
	}) {
		change.Ledger.NoteRecords(time.Now())
	}
	change.Ledger.JoinRanges(p.topic.unsettledIn(&p.Journal.Ledger).All())
	err = p.Commit(ctx, change, result.Written, whole)
	if err == nil || errors.Is(err, journal.ErrOvertaken) {
		p.count(plans, err == nil)
	}
	if err != nil {
		return err
	}
	return p.topic.tell(ctx, change)
}

func (p *Pipeline) plan(ctx context.Context, b *ingest.Batch) ([]plan, error) {
	plans := make([]plan, len(b.Files))
	var reusing []*ingest.File
	for i, file := range b.Files {
		plans[i] = plan{File: file, parts: file.Parts, isNew: p.Journal.Ledger.State(&file.File) == ledger.New, whole: true}
		if block, exact := p.Journal.Ledger.BlockOf(&file.File); exact && block.Shape == p.Merger.ShapeID {
			plans[i] = plan{File: file, parts: waitingParts(file, block), isNew: !block.Doubtful}
		} else if p.Journal.Ledger.MayReuse(&file.File) {
			reusing = append(reusing, file)
		} else if !plans[i].isNew {
			plans[i].isNew = p.Journal.Ledger.FillsGap(&file.File, file.Records)
		}
	}
	if len(reusing) == 0 {
		return plans, nil
	}
	proofs, err := p.prove(ctx, reusing)
	for _, proof := range proofs {
		plans[slices.Index(b.Files, proof.file)].isNew = proof.missing > 0 && proof.isIntact()
	}
	return plans, err
}

func waitingParts(file *ingest.File, block ledger.Block) []*rows.Part {
	return slices.DeleteFunc(slices.Clone(file.Parts), func(part *rows.Part) bool {
		place := merge.PlaceOf(part)
		return !slices.ContainsFunc(block.Obstacles, func(o ledger.Obstacle) bool { return o.Place == place })
	})
}

// isIntact tells that no row can have gone missing from the outputs that were compared.
func (p *proof) isIntact() bool { return !p.Harmed && p.Obstacle == "" && p.unprovable == nil }

// findRestarts commits that a partition was re-created, if its first file that goes back in the offsets shows so.
func (p *Pipeline) findRestarts(ctx context.Context, change *journal.Change, b *ingest.Batch) error {
	tried := map[int]bool{}
	for _, file := range b.Files {
		if tried[file.Partition] || len(file.Parts) == 0 || !p.Journal.Ledger.MayRestart(&file.File) {
			continue
		}
		tried[file.Partition] = true
		restarts, err := p.holdsNone(ctx, file)
		if err != nil {
			return err
		}
		if !restarts {
			continue
		}
		change.Ledger.Restart(&file.File)
		if err := change.Commit(ctx); err != nil {
			return err
		}
		if p.Journal.Ledger.HasRestarted(file.Partition) {
			p.topic.log.Warn("the offsets went back and the rows are new, as when a topic is re-created: later files are taken for new", "file", file.Path)
		}
	}
	return nil
}

// holdsNone tells that no row of a file is in its outputs, although those are intact.
func (p *Pipeline) holdsNone(ctx context.Context, file *ingest.File) (bool, error) {
	proofs, err := p.prove(ctx, []*ingest.File{file})
	if err != nil || !proofs[0].isIntact() {
		return false, err
	}
	all := rowsOf(file)
	missing := proofs[0].missing
	if missing == all || missing == 0 && p.Journal.Ledger.HadStart(&file.File) {
		return missing == all, nil
	}
	// The rows that count as held may be corrections.
	exact := p.under(p.Merger.Shape, p.Merger.ShapeID, true)
	proofs, err = exact.prove(ctx, []*ingest.File{file})
	return err == nil && proofs[0].missing == all, err
}

// work gathers the rows of some plans, and gives back those that can be carried out.
func (p *Pipeline) work(ctx context.Context, plans []plan) (merge.Work, []plan, error) {
	work := merge.Work{Doubtful: map[*rows.Part]bool{}, Restoring: map[*rows.Part]bool{}, Elsewhere: map[*rows.Part]rows.Set{}}
	var fresh, doubtful []*ingest.File
	hasEarlier := len(p.earlierShapes()) > 0
	for _, plan := range plans {
		switch {
		case plan.isNew:
			fresh = append(fresh, plan.File)
		case hasEarlier && !p.Reader.Numbered: // another process has brought in its settings since the files were read
			return work, nil, journal.ErrOvertaken
		case hasEarlier, plan.Departs && plan.Numbered:
			doubtful = append(doubtful, plan.File)
		}
	}
	if err := p.findAmongOthers(ctx, fresh, work); err != nil {
		return work, nil, err
	}
	if len(doubtful) > 0 {
		proofs, err := p.prove(ctx, doubtful)
		if err != nil {
			return work, nil, err
		}
		for _, proof := range proofs {
			if _, known := p.Journal.Ledger.Conversion(proof.file.Path); known && proof.unprovable != nil && !proof.isComplete() {
				p.topic.postpone(proof.file.Listed, fmt.Errorf("%s: %w", proof.file.Path, proof.unprovable))
			}
			proof.noteHeld(work)
		}
		plans = slices.DeleteFunc(plans, func(plan plan) bool { return p.topic.left[plan.Listed] })
	}
	for _, plan := range plans {
		work.Parts = append(work.Parts, plan.parts...)
		for _, part := range plan.parts {
			if !plan.isNew {
				work.Doubtful[part], work.Restoring[part] = true, p.Journal.Ledger.HadRecords(&plan.File.File, plan.Records)
			}
		}
	}
	return work, plans, nil
}

// enter has a commit record a file as done, or as waiting for some outputs.
func (p *Pipeline) enter(change *journal.Change, plan plan, blocked map[*rows.Part]ledger.Obstacle) {
	file := &plan.File.File
	block := ledger.Block{Version: file.Version, Shape: p.Merger.ShapeID, Doubtful: !plan.isNew}
	for _, part := range plan.parts {
		if obstacle, ok := blocked[part]; ok {
			block.Obstacles = append(block.Obstacles, obstacle)
		}
	}
	if len(block.Obstacles) > 0 {
		change.Ledger.Block(file, plan.Records, block)
		return
	}
	done := ledger.Conversion{Records: plan.Records, Damage: plan.Damage}
	if plan.isNew && plan.whole {
		done.Commit = change.Number()
	}
	if file.Keys != nil {
		done.Keys = file.Keys.Version
	}
	if plan.Withheld > 0 {
		done.Withheld = p.projectsID()
	}
	change.Ledger.Done(file, done)
	before, _ := p.Journal.Ledger.Conversion(file.Path)
	if plan.Damage != "" && (before.Damage == "" || before.Version != file.Version) {
		change.Ledger.Note(ledger.Notice{Kind: ledger.SourceDamaged, Name: file.Path, Cause: plan.Damage, Count: plan.Records})
	}
}

// count notes what a commit, which another writer may have overtaken, has made of its files.
func (p *Pipeline) count(plans []plan, finished bool) {
	t := p.topic
	for _, plan := range plans {
		entry, _ := p.Journal.Ledger.Conversion(plan.Path)
		block, blocked := p.Journal.Ledger.BlockOf(&plan.File.File)
		switch {
		case finished && len(block.Obstacles) > 0:
			t.leaveBlocked(plan.Listed, block)
		case entry.Version == plan.Version || blocked:
			t.reads[plan.Listed]++
			if finished && t.job.options.DryRun {
				t.pretended[plan.Path] = true
			}
			if finished {
				t.log.Debug("converted a file", "file", plan.Path, "records", plan.Records, "reconciled", !plan.isNew)
				t.observe(job.FileRead, plan.Path, plan.Records)
			}
		}
	}
}
