package journal

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

const leaseRetry = 250 * time.Millisecond

// ErrOvertaken says that another writer came between. A [Plan] returns it, and is then called again.
var ErrOvertaken = errors.New("another process changed the output meanwhile")

// Plan looks at the journal and fills in a change, which is committed when it returns no error. A long plan
// commits as it goes, with [Change.Commit]. It may be called again, so it must go by what the journal then says.
// Its context ends if the lease is lost.
type Plan func(context.Context, *Change) error

// Update is the one way to change a tree and its state. It waits for the topic's lease, finishes the last commit,
// and carries out the plan. It does so again if another writer, or an erasure, comes between. After an error
// the last commit may have happened all the same, and the next update finishes it.
func (j *Journal) Update(ctx context.Context, plan Plan) error {
	return j.TryUpdate(ctx, Forever, plan)
}

// Forever is the patience of Update.
const Forever time.Duration = math.MaxInt64

// TryUpdate is Update, but gives target.ErrLocked if the lease is not free within some time.
func (j *Journal) TryUpdate(ctx context.Context, patience time.Duration, plan Plan) error {
	return j.hold(ctx, patience, func(ctx context.Context) error {
		if err := j.prepare(ctx); err != nil {
			return err
		}
		return j.carryOut(ctx, plan)
	})
}

// DropDamagedPages gives up the pages of the catalog that cannot be read, and so may keep any update from starting.
// It names them. Their outputs are then without an entry.
func (j *Journal) DropDamagedPages(ctx context.Context) (dropped []string, _ error) {
	err := j.hold(ctx, Forever, func(ctx context.Context) error {
		if _, _, err := j.settle(ctx); err != nil && !errors.Is(err, catalog.ErrDamagedPage) {
			return err
		}
		return j.carryOut(ctx, func(ctx context.Context, c *Change) (err error) {
			dropped, err = c.Catalog.DropDamagedPages(ctx)
			c.manifest.Fold = len(dropped) > 0
			if len(dropped) > 0 && j.pagesWereReplaced(ctx, catalog.ErrDamagedPage) {
				return ErrOvertaken
			}
			return err
		})
	})
	for i, name := range dropped {
		dropped[i] = j.path(name)
	}
	return dropped, err
}

// hold does work under the topic's lease.
func (j *Journal) hold(ctx context.Context, patience time.Duration, work func(context.Context) error) error {
	if j.options.ReadOnly {
		return work(ctx)
	}
	leased, release, err := j.awaitLease(ctx, patience)
	if err != nil {
		return err
	}
	defer release()
	err = work(leased)
	if err != nil && leased.Err() != nil {
		return context.Cause(leased)
	}
	return err
}

func (j *Journal) awaitLease(ctx context.Context, patience time.Duration) (context.Context, func(), error) {
	started := time.Now()
	for first := true; ; first = false {
		leased, release, err := offsets.Lease(ctx, j.options.Registry, j.options.Target, j.topic)
		if !errors.Is(err, target.ErrLocked) || time.Since(started) >= patience {
			return leased, release, err
		}
		if first && patience == Forever {
			owner, _ := j.LeaseOwner(ctx) // the next try reports a failure
			j.options.log().Warn("waiting for a topic that another process is working on", "topic", j.topic, "owner", owner)
		}
		select {
		case <-time.After(leaseRetry):
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		}
	}
}

// carryOut plans and commits for as long as another writer comes between.
func (j *Journal) carryOut(ctx context.Context, plan Plan) error {
	for {
		c := j.newChange()
		j.isPlanning = true
		err := plan(ctx, c)
		j.isPlanning = false
		if err == nil {
			err = c.Commit(ctx)
		} else if !c.hasFailed {
			err = c.abort(ctx, err)
		}
		if err == nil && j.checkpointIsDue() {
			_, _, err = j.settle(ctx)
		}
		if !errors.Is(err, ErrOvertaken) {
			return err
		}
	}
}

// prepare catches up, finishes the last commit, and makes another if there is something to take in or to clear away.
func (j *Journal) prepare(ctx context.Context) error {
	clear(j.refused)
	j.watch.isRead = false
	catchUp := j.checkHead
	if j.options.ReadOnly {
		catchUp = j.Load
	}
	if err := catchUp(ctx); err != nil {
		return err
	}
	for {
		if err := j.takeIn(ctx); !errors.Is(err, ErrOvertaken) {
			return err
		}
	}
}

func (j *Journal) takeIn(ctx context.Context) error {
	foreign, _, err := j.settle(ctx)
	if err != nil {
		return err
	}
	c := j.newChange()
	if j.head.Number == 0 {
		hadJournal, err := hasState(ctx, j.options.Target, j.adoptedFile())
		if err != nil {
			return err
		}
		if hadJournal {
			c.Ledger.NoteLostJournal()
		}
	}
	if len(foreign) > 0 {
		if err := j.noteLostOffsets(ctx, c); err != nil {
			return err
		}
		c.Ledger.AddForeign(foreign)
	}
	if j.options.Converts && !j.Ledger.HasAdopted() {
		if err := j.adopt(ctx, c, foreign); err != nil {
			return err
		}
	}
	// Even an empty commit takes the number from a writer that died, so that its staging can go.
	isTaken := slices.ContainsFunc(j.folder.files, func(f stateFile) bool { return f.isStaging() && f.number == c.Number() })
	if c.IsEmpty() && !isTaken {
		return nil
	}
	return c.commit(ctx)
}
