package journal

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
)

// A checkpoint costs as much as the ledger is long, so a long ledger gets one less often.
const (
	minCheckpointGap     = 32
	maxCheckpointGap     = 512
	filesPerCheckpointed = 256
	// minUnfolded is the bytes of manifests that any process may have to read beside half a checkpoint.
	minUnfolded = 128 << 10
	// unfoldedInPlan holds instead while a plan goes on, whose next commit would mostly change the same pages again.
	unfoldedInPlan = 5 << 20
)

func (j *Journal) checkpointIsDue() bool {
	gap := min(max(j.Ledger.Len()/filesPerCheckpointed, minCheckpointGap), maxCheckpointGap)
	commits := j.head.Number - j.base
	allowed := minUnfolded
	if j.isPlanning {
		allowed = unfoldedInPlan
	}
	return commits > 0 && (commits >= int64(gap) || j.head.Fold || j.unfolded >= allowed+j.baseSize/2)
}

// checkpoint stores the whole ledger and the pages as of the head, which must be finished.
// If another process is first, the next load takes its checkpoint.
func (j *Journal) checkpoint(ctx context.Context) error {
	j.watch.folded = cmp.Or(j.watch.folded, j.head.Number)
	pages, err := j.Catalog.Checkpoint(ctx, stateName(j.head.Number, ""))
	if err != nil {
		if j.pagesWereReplaced(ctx, err) {
			return nil
		}
		return err
	}
	head := manifest{Format: stateFormat, Number: j.head.Number, ID: j.head.ID, Time: j.head.Time, ledgerPart: j.Ledger.Checkpoint(), catalogPart: pages}
	data, err := head.encode()
	if err != nil {
		return err
	}
	err = j.options.Target.CreateState(ctx, j.path(stateName(head.Number, checkpointSuffix)), data)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	head.Parent, head.ledgerPart, head.size = j.head.Parent, ledgerPart{}, len(data)
	j.rebase(&head)
	return nil
}

// rebase has the journal stand on a checkpoint, whose ledger it has.
func (j *Journal) rebase(head *manifest) {
	j.Catalog = catalog.Restore(catalog.Store{Target: j.options.Target, Topic: j.topic}, &head.catalogPart)
	j.head, j.parent = head, head.stamp()
	j.base, j.baseSize, j.unfolded = head.Number, head.size, 0
	if head.isLoose {
		j.baseSize, j.unfolded = 0, head.size
	}
}

// spentPages gives a test for the pages that no checkpoint can name any more. It finds them only while the highest
// commit is the checkpoint's own: each later checkpoint is then made from this one, and never from one before it.
func (j *Journal) spentPages() func(stateFile) bool {
	if j.head.Number != j.base {
		return func(stateFile) bool { return false }
	}
	needed := j.Catalog.PageNames()
	return func(file stateFile) bool { return file.number <= j.base && !needed[file.name()] }
}
