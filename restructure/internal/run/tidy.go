package run

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/ledger"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/ingest"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// This file brings the ledger in line with the listing and the settings, once a pass.

func (p *Pipeline) tidy(ctx context.Context, change *journal.Change) error {
	t := p.topic
	if t.tidied || t.files.Len() == 0 {
		return nil
	}
	vouched, err := p.vouched(ctx)
	if err != nil {
		return err
	}
	unfinished, err := p.unfinished(ctx, vouched)
	if err != nil {
		return err
	}
	for _, file := range vouched {
		change.Ledger.Done(file, ledger.Conversion{})
	}
	for _, path := range slices.Concat(unfinished, p.withheldByOthers()) {
		change.Ledger.Mark(path)
	}
	for _, path := range t.vanished() {
		change.Ledger.Forget(path)
	}
	p.compareSettings(change, len(vouched) > 0)
	if err := change.Commit(ctx); err != nil {
		return err
	}
	if len(vouched) > 0 {
		t.log.Info("took files as done, going by the original's offsets", "files", len(vouched)-len(unfinished), "unfinished", len(unfinished))
	}
	change.Ledger.JoinRanges(t.unsettledIn(&p.Journal.Ledger).All())
	if err := change.Commit(ctx); err != nil {
		return err
	}
	p.leaveStillBlocked(ctx, change)
	t.tidied = true
	return nil
}

// vouched gives the files that the original's offsets cover, up to their end if that can be known.
func (p *Pipeline) vouched(ctx context.Context) ([]*source.File, error) {
	isVouched := func(file *source.File) bool { return p.Journal.Ledger.State(file) == ledger.Vouched }
	files, err := p.Reader.WithEnds(ctx, p.topic.unsettledWhere(isVouched))
	return slices.DeleteFunc(files, func(file *source.File) bool { return !isVouched(file) }), err
}

// unfinished names the files that the original was stopped in. It records a file once its first output is written, so
// those are among the last of a partition, and have some rows held. One that has none has had its output moved away.
func (p *Pipeline) unfinished(ctx context.Context, vouched []*source.File) (paths []string, _ error) {
	byPartition := map[int][]*source.File{}
	for _, file := range vouched {
		byPartition[file.Partition] = append(byPartition[file.Partition], file)
	}
	for _, files := range byPartition {
		slices.SortFunc(files, func(a, b *source.File) int { return cmp.Compare(b.Start, a.Start) })
		found, err := p.unfinishedAmong(ctx, files)
		if err != nil {
			return nil, err
		}
		paths = append(paths, found...)
	}
	return paths, nil
}

var errFarEnough = errors.New("the files before these were finished")

// unfinishedAmong goes back through a partition's files until they have as many records as a batch of the original.
func (p *Pipeline) unfinishedAmong(ctx context.Context, newestFirst []*source.File) (paths []string, _ error) {
	var records int64
	how := p.batching(func(ctx context.Context, b *ingest.Batch) error {
		count := 0
		for ; count < len(b.Files) && records < p.maxRows; count++ {
			records += b.Files[count].Records
		}
		files := slices.Clone(b.Files[:count])
		slices.Reverse(files)
		proofs, err := p.prove(ctx, files)
		for _, proof := range proofs {
			if missing := proof.missing; missing > 0 && (missing < proof.file.Records-proof.file.Erased-proof.file.Withheld || !proof.isIntact()) {
				paths = append(paths, proof.file.Path)
			}
		}
		if err == nil && records >= p.maxRows {
			return errFarEnough
		}
		return err
	})
	how.AnyOrder, how.Growth = true, nil
	how.Leave = func(file *ingest.File) { paths = append(paths, file.Path) }
	if err := p.Reader.InBatches(ctx, newestFirst, how); !errors.Is(err, errFarEnough) {
		return paths, err
	}
	return paths, nil
}

// projectsID stands for the list of included projects.
func (p *Pipeline) projectsID() string {
	return catalog.ContentID(fmt.Sprintf("%q", slices.Compact(slices.Sorted(slices.Values(p.Reader.Projects)))))
}

// withheldByOthers names the files of which another list of projects left records out. Some may be due now.
func (p *Pipeline) withheldByOthers() []string {
	return slices.DeleteFunc(p.Journal.Ledger.WithheldBesides(p.projectsID()), func(path string) bool { return !p.topic.listing.Covers(path) })
}

// vanished gives the paths in the ledger that others have deleted.
func (t *Topic) vanished() (paths []string) {
	// A later commit may hold files that are newer than the listing.
	if !t.listing.Full || t.journal.LastCommit().After(t.listed) {
		return nil
	}
	// Hashes are smaller than paths. If two are alike, a path merely stays in the ledger.
	seed, listed := maphash.MakeSeed(), make([]uint64, 0, t.files.Len())
	for file := range t.files.All() {
		listed = append(listed, maphash.String(seed, file.Path))
	}
	slices.Sort(listed)
	for path := range t.journal.Ledger.Paths() {
		if _, isListed := slices.BinarySearch(listed, maphash.String(seed, path)); !isListed && t.listing.Covers(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// compareSettings says if today's are not those that last wrote the topic. It records only other exclusions,
// and settings that are new to the journal, so that two processes which differ do not commit by turns.
func (p *Pipeline) compareSettings(change *journal.Change, takesOver bool) {
	t, shapes := p.topic, p.Journal.Catalog.Shapes()
	before, now := p.Journal.Catalog.BareTemplate(), t.shape.Template.String()
	if len(shapes) > 0 && shapes[0].LastRun > 0 {
		before, now = string(shapes[0].Settings), string(t.settings)
	}
	known := slices.ContainsFunc(shapes, func(s catalog.Shape) bool { return s.ID() == p.Merger.ShapeID && s.LastRun > 0 })
	if (!known || p.changesExclusions()) && (takesOver || before != "") {
		change.Catalog.UseShape(t.settings, true)
	}
	if before == "" || before == now || before == t.differedFrom || t.shape.Succeeds(json.RawMessage(before)) {
		return
	}
	t.differedFrom = before
	before, now = onlyIn(before, now), onlyIn(now, before)
	if known {
		t.log.Warn("the settings differ from those that last wrote the topic: if another process has those, give both the same", "before", before, "now", now)
	} else {
		t.log.Warn("the settings that shape the rows have changed, for new files only: copy writes the older ones in the new form, to another tree",
			"before", before, "now", now)
	}
}

// onlyIn words what one shape's settings have and another's do not. A bare template stays as it is.
func onlyIn(settings, other string) string {
	var own, others map[string]json.RawMessage
	if json.Unmarshal([]byte(settings), &own) != nil || json.Unmarshal([]byte(other), &others) != nil {
		return settings
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if !bytes.Equal(own[name], others[name]) {
			words = append(words, name+":"+strings.ReplaceAll(string(own[name]), `"`, ""))
		}
	}
	return cmp.Or(strings.Join(words, ","), "default")
}

// leaveStillBlocked saves reading the files again whose outputs are all out of reach yet.
func (p *Pipeline) leaveStillBlocked(ctx context.Context, change *journal.Change) {
	blocks := map[target.Path]bool{}
	isOpen := func(obstacle ledger.Obstacle) bool {
		if _, tried := blocks[obstacle.Output]; !tried {
			blocks[obstacle.Output] = p.Merger.StillBlocks(ctx, change, obstacle.Output)
		}
		return !blocks[obstacle.Output]
	}
	isStillBlocked := func(file *source.File) bool {
		block, exact := p.Journal.Ledger.BlockOf(file)
		return exact && block.Shape == p.Merger.ShapeID && !slices.ContainsFunc(block.Obstacles, isOpen)
	}
	for _, file := range p.topic.unsettledWhere(isStillBlocked) {
		block, _ := p.Journal.Ledger.BlockOf(file)
		p.topic.leaveBlocked(file, block)
	}
}

// leaveBlocked leaves a file for the next pass, where it does not count towards the limit of this one.
func (t *Topic) leaveBlocked(file *source.File, block ledger.Block) {
	delete(t.reads, file) // it must not use up the limit of files
	obstacle := block.Obstacles[0]
	t.blocked++
	t.postpone(file, fmt.Errorf("source files wait for the output %v, and status names any others: %s", obstacle.Output, obstacle.Cause))
}
