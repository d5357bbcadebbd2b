package erase

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/objectstore"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/scratch"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// This file deletes the old versions that a versioned bucket or container keeps of erased rows.

// settlingTime is how long after an erasure was recorded a write may still have had its rows or IDs.
const settlingTime = 24 * time.Hour

// oldVersion is a tree that has one file.
type oldVersion struct {
	target.Target
	history  *target.History
	revision objectstore.Revision
	tempDir  string
}

type download struct{ *scratch.Buffer }

func (download) Version() string { return "old" }

func (d download) Close() error {
	d.Buffer.Close()
	return nil
}

func (o oldVersion) Open(ctx context.Context, _ target.Path) (target.File, error) {
	content, err := o.history.Open(ctx, o.revision)
	if err != nil {
		return nil, err
	}
	buffer := scratch.New(o.tempDir, rewrittenInMemory)
	if err := copyAndClose(buffer, content); err != nil {
		buffer.Close()
		return nil, err
	}
	return download{buffer}, nil
}

func (s *suspect) isOld() bool {
	_, isOld := s.store.(oldVersion)
	return isOld
}

// name is how a receipt has it.
func (s *suspect) name() string {
	if s.isOld() {
		return s.Path.String() + " (an old version)"
	}
	return s.Path.String()
}

func (e *erasure) eraseOldVersions(ctx context.Context) error {
	for _, bucket := range e.Tree.Buckets {
		if err := e.deleteAndLook(func() error { return e.deleteOldFiles(ctx, bucket) }); err != nil {
			return err
		}
	}
	folders := []string{strayJournal}
	for _, one := range e.selected {
		folders = append(folders, one.Topic) // or blank, for all of the state
	}
	for _, folder := range slices.Compact(slices.Sorted(slices.Values(folders))) {
		e.deleteOldState(ctx, e.state.Target, folder, "the state")
		if folder == "" {
			break
		}
	}
	return context.Cause(ctx)
}

// deleteAndLook looks again after it has deleted versions, since soft delete may have kept them.
func (e *erasure) deleteAndLook(deleteSome func() error) error {
	before := e.receipt.OldVersions
	if err := deleteSome(); err != nil || e.DryRun || e.receipt.OldVersions == before {
		return err
	}
	return deleteSome()
}

func (e *erasure) deleteOldFiles(ctx context.Context, bucket string) error {
	place := func(name string, store target.Target) *suspect {
		return e.newSuspect(e.survey.Place(target.Path{Bucket: bucket, Name: name}), strayJournal, store)
	}
	histories, err := e.state.Target.Histories(ctx, bucket, func(name string) bool {
		s := place(name, nil)
		_, wasChanged := e.files[s.Path]
		mayBeTheirs := !e.isOthersPath(s.Match) || e.mention.MatchString(name) || e.mayName(s.Match.Topic, nil)
		return wasChanged || mayBeTheirs && e.mayBeInScope(s)
	})
	if err != nil {
		e.leave(cmp.Or(bucket, "the tree")+" (old versions)", err.Error())
		return context.Cause(ctx)
	}
	var suspects []*suspect
	for _, h := range histories {
		for _, r := range h.Revisions {
			if !e.isLater(r) {
				suspects = append(suspects, place(h.Name, oldVersion{e.state.Target, h, r, e.Tree.TempDir}))
			}
		}
	}
	if err := e.examineSome(ctx, suspects); err != nil {
		return err
	}
	e.askPaths(suspects)
	for _, s := range suspects {
		old, _ := s.store.(oldVersion)
		_, wasStripped := e.files[s.Path]
		switch goes := e.decide(s) || s.Kind == tree.SchemaFile && wasStripped; {
		case goes && s.keeps && e.damaged[s.Path]:
			e.leave(s.name(), "it has erased rows, and may be the only copy of others, as the file is lost or damaged: restore that first")
		case goes:
			e.deleteOld(ctx, old.history, s.name(), old.revision)
		}
	}
	for _, h := range histories {
		if len(h.Revisions) == 0 && e.whole.MatchString(h.Name) {
			e.deleteOld(ctx, h, h.Name+" (a delete marker)")
		}
	}
	return context.Cause(ctx)
}

// deleteOldState takes all old versions in a folder of a state. Stagings hold rows, and nothing reads any of them again.
func (e *erasure) deleteOldState(ctx context.Context, in target.Target, folder, name string) {
	name += " (old versions)"
	err := e.deleteAndLook(func() error {
		histories, err := in.StateHistories(ctx, folder)
		for _, h := range histories {
			e.deleteOld(ctx, h, name, slices.DeleteFunc(slices.Clone(h.Revisions), e.isLater)...)
		}
		return err
	})
	if err != nil {
		e.leave(name, err.Error())
	}
}

func (e *erasure) deleteOld(ctx context.Context, h *target.History, name string, some ...objectstore.Revision) {
	if e.DryRun {
		e.receipt.OldVersions += len(some)
		return
	}
	before := len(h.Revisions)
	if err := h.Delete(ctx, some...); err != nil {
		e.leave(name, err.Error())
	}
	e.receipt.OldVersions += before - len(h.Revisions)
}

// isLater tells a version that is out of reach, but was written long after this erasure had first been done.
// A service makes such versions all the time, and the erasure could otherwise never be finished.
func (e *erasure) isLater(r objectstore.Revision) bool {
	return r.IsSoftDeleted && len(e.files) == 0 && r.Modified.After(e.since.Add(settlingTime))
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
