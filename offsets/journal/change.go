package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"path"
	"sync"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/ledger"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// grace is how long a commit may go on, or be cleared up, once its context has ended.
const grace = 5 * time.Second

// Change gathers one commit: files of the tree, and what the ledger and the catalog are to say.
// Stage, StageAside, Remove and CheckWrite may be called concurrently.
type Change struct {
	// Ledger and Catalog are replaced by each Commit.
	Ledger  *ledger.Change
	Catalog *catalog.Change

	journal  *Journal
	manifest *manifest
	adding   sync.Mutex
	staging  target.Staging
	// base is the checkpoint that the change was begun on.
	base int64
	// lastErasure is the last that the plan has met. After a later one, what it has read may have erased rows.
	lastErasure int64
	// hasFailed says that a commit gave an error, and has cleared up.
	hasFailed      bool
	allowedFolders sync.Map
}

func (j *Journal) newChange() *Change {
	c := &Change{journal: j, lastErasure: j.Catalog.LastErasure()}
	c.begin()
	return c
}

func (c *Change) begin() {
	j := c.journal
	c.manifest = &manifest{Format: stateFormat, Number: j.head.Number + 1, ID: rand.Text(), Parent: j.head.ID}
	c.Ledger, c.Catalog = j.Ledger.NewChange(c.Number()), j.Catalog.NewChange(c.Number())
	c.staging, c.base = nil, j.base
	c.allowedFolders.Clear()
}

// Number is the one that the commit will have.
func (c *Change) Number() int64 { return c.manifest.Number }

// isOutdated tells that the journal has met commits which the plan does not know of.
func (c *Change) isOutdated() bool {
	return c.journal.head.ID != c.manifest.Parent || c.journal.Catalog.LastErasure() != c.lastErasure
}

// Stage adds a whole new version of an output. After an error the commit can go on without it.
func (c *Change) Stage(path target.Path, replaces string, write func(target.Content) error) error {
	return c.add(&c.manifest.Outputs, path, replaces, write)
}

// StageAside adds a new file that will be in place before any that Stage added.
func (c *Change) StageAside(path target.Path, write func(target.Content) error) error {
	return c.add(&c.manifest.SetAside, path, "", write)
}

func (c *Change) add(list *[]target.Staged, path target.Path, replaces string, write func(target.Content) error) error {
	if c.journal.options.ReadOnly {
		return write(nowhere{io.Discard})
	}
	if err := c.startStaging(); err != nil {
		return err
	}
	staged, err := c.staging.Add(path, replaces, write)
	if err != nil {
		return err
	}
	c.adding.Lock()
	defer c.adding.Unlock()
	*list = append(*list, staged)
	return nil
}

// Remove takes one version of a file out of the tree, or with a blank one any.
func (c *Change) Remove(file target.Path, version string) error {
	if c.journal.options.ReadOnly {
		return nil
	}
	if err := c.startStaging(); err != nil {
		return err
	}
	c.adding.Lock()
	defer c.adding.Unlock()
	m := c.manifest
	m.Removals = append(m.Removals, target.Staged{Path: file, Replaces: version, At: int64(len(m.Removals))})
	return nil
}

func (c *Change) startStaging() (err error) {
	c.adding.Lock()
	defer c.adding.Unlock()
	if c.isOutdated() {
		return ErrOvertaken
	}
	if c.staging == nil {
		c.staging, err = c.journal.options.Target.Stage(c.journal.path(c.manifest.stagingName()))
	}
	return err
}

type nowhere struct{ io.Writer }

func (nowhere) ReadAt([]byte, int64) (int, error) { return 0, io.EOF }

func (nowhere) WriteAt(p []byte, _ int64) (int, error) { return len(p), nil }

// CheckWrite tells, as far as that can be known before a commit, why an output could not be put in place.
// It asks the target only once of a folder that is allowed.
func (c *Change) CheckWrite(output target.Path) error {
	folder := target.Path{Bucket: output.Bucket, Name: path.Dir(output.Name)}
	_, allowed := c.allowedFolders.Load(folder)
	if err := c.journal.refused[output]; err != nil || allowed {
		return err
	}
	err := c.journal.options.Target.CheckWrite(output)
	if err == nil {
		c.allowedFolders.Store(folder, true)
	}
	return err
}

// IsEmpty tells that there is nothing to commit.
func (c *Change) IsEmpty() bool {
	return c.staging == nil && c.Ledger.IsEmpty() && c.Catalog.IsEmpty() && !c.manifest.Fold
}

// Commit commits what there is so far, puts the outputs in place, and starts the next change.
// A plan must return its error.
func (c *Change) Commit(ctx context.Context) error {
	if c.IsEmpty() {
		return nil
	}
	if err := c.commit(ctx); err != nil {
		c.hasFailed = true
		return err
	}
	c.lastErasure = max(c.lastErasure, c.manifest.LastErasure)
	c.begin()
	return nil
}

// Prune commits, and then removes every manifest, checkpoint and page that the journal has outdated.
// That takes a commit which says nothing, since the highest manifest is always kept.
func (c *Change) Prune(ctx context.Context) error {
	if err := c.Commit(ctx); err != nil {
		return err
	}
	c.manifest.Fold = true
	err := c.Commit(ctx)
	if j := c.journal; err == nil && !j.options.ReadOnly && j.head.Number != j.base { // pages are swept only right after a checkpoint
		return ErrOvertaken
	}
	return err
}

func (c *Change) commit(ctx context.Context) error {
	j, m := c.journal, c.manifest
	if j.options.ReadOnly {
		c.fillIn()
		j.Ledger.Apply(&m.ledgerPart)
		j.Catalog.Pretend(&m.catalogPart)
		return nil
	}
	if c.isOutdated() {
		return c.abort(ctx, ErrOvertaken)
	}
	if c.staging != nil {
		if err := c.staging.Seal(ctx); err != nil {
			return c.abort(ctx, err)
		}
		c.staging.Close()
	}
	if ctx.Err() != nil {
		return c.abort(ctx, context.Cause(ctx))
	}
	lingering, cancel := linger(ctx)
	defer cancel()
	if err := c.create(lingering); err != nil {
		// The manifest may yet appear, or be the very one that exists: NFS repeats a link whose
		// reply was lost. So the staging is left to the sweep, which knows whose number it is.
		c.staging = nil
		return c.abort(ctx, err)
	}
	_, conflict, err := j.settle(lingering)
	if err == nil && (conflict || j.head.ID != m.ID && j.head.Parent != m.ID) {
		return ErrOvertaken
	}
	return err
}

func (c *Change) fillIn() {
	m := c.manifest
	m.ledgerPart, m.catalogPart = c.Ledger.Stored(), c.Catalog.Stored()
	m.Time, m.Fold = time.Now().UTC(), m.Fold || c.Ledger.WantsCheckpoint()
}

func (c *Change) create(ctx context.Context) error {
	c.fillIn()
	j, m := c.journal, c.manifest
	data, err := m.encode()
	if err == nil {
		err = j.options.Target.CreateState(ctx, j.path(stateName(m.Number, manifestSuffix)), data)
	}
	if err == nil {
		m.size, j.created = len(data), m.ID
		// If this number had been pruned, the next load finds a manifest or checkpoint that disowns it.
		j.advance(m)
	}
	return err
}

// abort drops a change that failed with cause, and returns that. If another writer has taken its number or
// made a checkpoint, and so may have removed its staging or its pages, it returns ErrOvertaken instead.
func (c *Change) abort(ctx context.Context, cause error) error {
	j := c.journal
	if c.staging != nil {
		c.staging.Close()
		lingering, cancel := linger(ctx)
		defer cancel()
		_ = j.options.Target.RemoveState(lingering, j.path(c.manifest.stagingName())) // or else the next commit sweeps it up
	}
	if j.options.ReadOnly || ctx.Err() != nil {
		return cause
	}
	if _, _, err := j.settle(ctx); err != nil {
		if errors.Is(cause, ErrOvertaken) { // no plan can be made on a journal that has not caught up
			return err
		}
		return errors.Join(cause, err)
	}
	if j.head.ID != c.manifest.Parent || j.base != c.base {
		return ErrOvertaken
	}
	return cause
}

// linger gives a context that ends a while after its parent.
func linger(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		select {
		case <-time.After(grace):
			cancel(context.Cause(parent))
		case <-ctx.Done():
		}
	})
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
