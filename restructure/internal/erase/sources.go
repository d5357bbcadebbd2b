package erase

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/transcode"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

// This file takes erased records out of source files. The next run compares each new version with the output.

const parallelSources = 8

// sourceFile is one that has erased records, or may have.
type sourceFile struct {
	*source.File
	sifted
	// goes says that it is deleted as a whole.
	goes bool
	err  error
}

func (e *erasure) planSources(ctx context.Context) (err error) {
	if e.Source == nil || e.KeepSources && e.hasMetAll(e.Options) {
		return nil
	}
	e.inputs, err = source.NewIndex(e.Source, e.Inputs, e.Index).List(ctx)
	if err == nil {
		err = errors.Join(e.inputs.Missing...)
	}
	if err == nil {
		e.sources, err = e.siftAll(ctx, e.Source, e.inputs)
	}
	return err
}

func filesOf(listing *source.Listing) []*source.File {
	var files []*source.File
	for _, ofTopic := range listing.Topics {
		files = append(files, ofTopic.Whole()...)
	}
	slices.SortFunc(files, func(a, b *source.File) int { return cmp.Compare(a.Path, b.Path) })
	return files
}

// siftAll gives the files that must change, or be named.
func (e *erasure) siftAll(ctx context.Context, from source.Source, listing *source.Listing) ([]*sourceFile, error) {
	var found []*sourceFile
	for topic := range listing.Topics {
		e.metTopics[topic] = true
	}
	all := slices.DeleteFunc(filesOf(listing), func(file *source.File) bool { return !e.hasTopic(file.Topic) })
	e.Observe(job.Event{Kind: job.FilesPlanned, Count: int64(len(all))})
	for some := range slices.Chunk(all, examinedAtOnce) {
		files := make([]*sourceFile, len(some))
		for i, file := range some {
			files[i] = &sourceFile{File: file}
		}
		err := parallel.Each(ctx, parallelSources, files, func(ctx context.Context, file *sourceFile) error {
			content := e.newSourceContent()
			defer content.close()
			file.err = unlessMissing(e.read(ctx, from, file, content)) // the cleaner may have been first
			e.Observe(job.Event{Kind: job.FileRead, Topic: file.Topic, Name: file.Path, Count: int64(file.erased.Len())})
			return context.Cause(ctx)
		})
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			maps.Copy(e.met, file.owners)
			file.owners = nil
			if file.err != nil || file.erased.Len() > 0 || file.cause != "" || e.isNamedSource(file.File) {
				found = append(found, file)
			}
		}
	}
	return found, nil
}

func (e *erasure) read(ctx context.Context, from source.Source, file *sourceFile, content sourceContent) (err error) {
	if err := content.fetch(ctx, from, file.File); err != nil {
		return err
	}
	file.sifted, err = e.sift(file.File, content)
	// Otherwise an empty file stays, since a sink may find its position by the name.
	file.goes = err == nil && file.erased.Len() == file.records && e.isNamedSource(file.File)
	return err
}

// belowInputs gives the part of a path that a sink has made.
func (e *erasure) belowInputs(name string) string {
	for _, input := range e.Inputs {
		if root, err := e.Source.Resolve(input); err == nil && root != "" && strings.HasPrefix(name, root+"/") {
			return name[len(root)+1:]
		}
	}
	return name
}

func (e *erasure) isNamedFolder(folder string) bool {
	isID := func(name string) bool { return e.erased.Has(name, name) }
	return e.erased.HasFolderOf(folder) || slices.ContainsFunc(strings.Split(e.belowInputs(folder), "/"), isID)
}

// isNamedSource tells that a path has an ID of which nothing may stay. The numbers in a sink's name are no IDs, and nor is its topic.
func (e *erasure) isNamedSource(file *source.File) bool {
	folder := strings.Replace(path.Dir(file.Path)+"/", "/"+file.Topic+"/", "/", 1)
	return e.hasWhole() && (e.isNamedFolder(folder) || file.Partition < 0 && e.whole.MatchString(path.Base(file.Path)))
}

// theirSources gives the test for the paths that the ledger must forget.
func (e *erasure) theirSources() func(path string) bool {
	stays := map[string]bool{}
	if e.inputs != nil {
		for _, file := range filesOf(e.inputs) {
			stays[file.Path] = true
		}
	}
	for _, file := range e.receipt.Sources {
		stays[file.Path] = file.Rewritten
	}
	return func(path string) bool {
		isGone := e.inputs != nil && e.inputs.Covers(path) && !stays[path]
		return e.erased.HasFolderOf(path) || isGone && e.whole.MatchString(path)
	}
}

func (e *erasure) eraseSources(ctx context.Context) error {
	if e.Source == nil || e.KeepSources {
		return nil
	}
	if !e.DryRun {
		if err := cmp.Or(source.RemoveDrafts(ctx, e.Source, e.Inputs), e.recordEnds(ctx)); err != nil {
			return err
		}
	}
	err := parallel.Each(ctx, parallelSources, e.sources, func(ctx context.Context, file *sourceFile) error {
		file.err = unlessMissing(e.eraseSource(ctx, file))
		return context.Cause(ctx)
	})
	if err != nil {
		return err
	}
	for _, file := range e.sources {
		e.noteSource(file)
	}
	if err := e.nameUnread(ctx, e.Source, e.inputs, ""); err != nil {
		return err
	}
	if err := e.deleteAndLook(func() error { return e.deleteOldSources(ctx) }); err != nil || e.DryRun || !e.hasWhole() {
		return err
	}
	return source.RemoveEmptyFolders(ctx, e.Source, e.Inputs, e.isNamedFolder)
}

func (e *erasure) noteSource(file *sourceFile) {
	if file.err != nil {
		e.leave(file.Path, file.err.Error())
		return
	}
	if file.erased.Len() > 0 || file.goes {
		e.receipt.Sources = append(e.receipt.Sources, ErasedFile{file.Path, file.Topic, int64(file.erased.Len()), !file.goes})
	}
	if file.cause != "" {
		e.leave(file.Path, file.cause)
	} else if !file.goes && e.isNamedSource(file.File) {
		e.leave(file.Path, "its path has an erased ID, and it has records of others: rename it")
	}
}

// recordEnds lets the ledger know how far the offsets of files reach that are about to lose records. A run would otherwise
// miss that one overlaps the next, and take the records that both have twice.
func (e *erasure) recordEnds(ctx context.Context) error {
	byTopic := map[string][]*sourceFile{}
	for _, file := range e.sources {
		if file.err == nil && file.erased.Len() > 0 && !file.goes && file.Partition >= 0 && file.End < 0 {
			byTopic[file.Topic] = append(byTopic[file.Topic], file)
		}
	}
	for topic, files := range byTopic {
		err := e.update(ctx, topic, func(_ context.Context, change *journal.Change) error {
			for _, file := range files {
				change.Ledger.Shorten(file.File, int64(file.records))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *erasure) eraseSource(ctx context.Context, file *sourceFile) error {
	if file.err == nil && file.erased.Len() == 0 && !file.goes {
		return nil
	}
	old := e.newSourceContent()
	defer old.close()
	err := e.read(ctx, e.Source, file, old)
	switch {
	case err != nil && file.Keys != nil:
		return e.finishPair(ctx, file, old, err)
	case err != nil, file.erased.Len() == 0 && !file.goes:
		return err
	case file.goes:
		return e.deleteSource(ctx, e.Source, file.File)
	}
	if err := e.rewriteSource(ctx, file, old); err != nil {
		return errors.New("it has erased records, and was not rewritten: " + err.Error())
	}
	return nil
}

// deleteSource takes the values first, since they cannot be told from others' without their keys.
func (e *erasure) deleteSource(ctx context.Context, from source.Source, file *source.File) error {
	if e.DryRun {
		return nil
	}
	if err := from.Delete(ctx, file.Object); err != nil || file.Keys == nil {
		return err
	}
	return from.Delete(ctx, file.Keys.Object)
}

// rewriteSource reads the new version back first, since it is about to be the only copy of the other records.
func (e *erasure) rewriteSource(ctx context.Context, file *sourceFile, old sourceContent) error {
	replacer, replaces := e.Source.(source.Replacer)
	if !replaces {
		return errors.New("this kind of source cannot be written")
	}
	rest := e.newSourceContent()
	defer rest.close()
	err := transcode.Omit(rest.values, old.values.Reader(), file.Format, file.Wrapping, e.Tree.TempDir, file.erased.Has)
	if err == nil && file.Keys != nil {
		err = transcode.Omit(rest.keys, old.keys.Reader(), file.Keys.Format, file.Keys.Wrapping, e.Tree.TempDir, file.erased.Has)
	}
	if err != nil {
		return err
	}
	left, err := e.sift(file.File, rest)
	switch {
	case err != nil || left.others != file.others || left.erased.Len() > 0:
		return errors.Join(errors.New("the other records would not stay as they are"), err)
	case e.DryRun:
		return nil
	case file.Keys != nil:
		return e.replacePair(ctx, replacer, file, rest)
	}
	return replacer.Replace(ctx, file.Object, rest.values.Reader())
}

func (e *erasure) deleteOldSources(ctx context.Context) error {
	const old = " (an old version)"
	generations, err := source.Generations(ctx, e.Source, e.Inputs)
	if err != nil {
		e.leave("the sources (old versions)", err.Error())
	}
	for _, from := range generations {
		listing, err := source.NewIndex(from, e.Inputs, e.Index).List(ctx)
		if err != nil {
			return err
		}
		files, err := e.siftAll(ctx, from, listing)
		if err := cmp.Or(err, e.nameUnread(ctx, from, listing, old)); err != nil {
			return err
		}
		for _, file := range files {
			if file.err == nil && (file.erased.Len() > 0 || file.goes) {
				file.err = e.deleteSource(ctx, from, file.File)
				if file.err == nil {
					e.receipt.OldVersions++
				}
			}
			if file.err != nil {
				e.leave(file.Path+old, file.err.Error())
			}
		}
	}
	return context.Cause(ctx)
}
