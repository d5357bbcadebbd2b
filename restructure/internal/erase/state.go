package erase

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// This file takes out of the state what no file has led to.

// eraseNames takes the IDs out of the state, and removes the folders that were theirs.
func (e *erasure) eraseNames(ctx context.Context) error {
	if e.DryRun || e.isByAge() {
		return nil
	}
	if err := e.stripSchemaFiles(ctx); err != nil {
		return err
	}
	if err := e.eachJournal(ctx, e.redact); err != nil {
		return err
	}
	for _, bucket := range e.Tree.Buckets {
		err := e.state.Target.RemoveEmptyFolders(ctx, bucket, func(folder string) bool {
			holds := e.folders[target.Path{Bucket: bucket, Name: folder}]
			return !holds.others && (holds.theirs || e.whole.MatchString(folder))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *erasure) redact(ctx context.Context, topic string, change *journal.Change) error {
	hasOutputs := false
	for entry, err := range change.Catalog.Entries(ctx, catalog.Query{}, target.Path{}, true) {
		if err == nil {
			hasOutputs = hasOutputs || !entry.Removed
			err = e.redactEntry(ctx, change, topic, entry)
		}
		if err != nil {
			return err
		}
	}
	if !e.hasWhole() {
		return nil
	}
	if !hasOutputs && e.erased.Has(topic, topic) {
		e.leave(".restructure/"+topic, "a folder of the sources has named this topic after an erased ID: delete its state, and run audit --accept")
	}
	change.Ledger.Redact(e.theirSources(), func(text string) string { return e.whole.ReplaceAllString(text, "${1}(erased)${2}") })
	e.stripSchemas(topic, change)
	change.Catalog.Postpone()
	return change.Prune(ctx)
}

// redactEntry deals with tombstones, and with the entries of lost outputs.
func (e *erasure) redactEntry(ctx context.Context, change *journal.Change, topic string, entry catalog.Entry) error {
	others := slices.DeleteFunc(slices.Clone(entry.Participants), e.isGone)
	mentioned := slices.DeleteFunc(slices.Clone(entry.Mentioned), func(user string) bool { return e.isGone(catalog.Participant{User: user}) })
	hasID := len(others) < len(entry.Participants) || len(mentioned) < len(entry.Mentioned)
	isLeftOver := entry.Removed && !entry.Erased && !entry.Purged && len(others) == 0 && e.whole.MatchString(entry.String())
	isAllErased := len(entry.Participants) > 0 && (hasID || e.damaged[entry.Path]) && e.isAllErased(topic, &entry)
	if !hasID && !isLeftOver && !isAllErased {
		return nil
	}
	file, err := e.state.Target.Open(ctx, entry.Path)
	if err == nil {
		_ = file.Close()
	}
	switch {
	case err == nil && !entry.Removed:
		e.leave(entry.String(), "the catalog says that it holds erased rows")
	case tree.IsOutOfReach(err) && !errors.Is(err, fs.ErrNotExist):
		e.leave(entry.String(), err.Error())
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case len(others) == 0 || isAllErased:
		change.Catalog.Hide(entry)
	default:
		entry.Participants, entry.Mentioned = others, mentioned
		change.Catalog.Enter(entry)
	}
	return nil
}
