package erase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math"
	"path"
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// This file finds out which files of a tree an erasure must remove or rewrite.

// examinedAtOnce is the number of files that are held before those are let go that need no decision.
const examinedAtOnce = 1024

// holders says whose rows a file or a folder is known to hold: those of a selected participant, or of others.
type holders struct{ theirs, others bool }

// doubt says why the rows of a file do not show whose it is.
type doubt uint8

const (
	noDoubt doubt = iota
	// rowless files, such as schemas, only go with their folder.
	rowless
	// nameless files have rows without an ID, or are of a kind that has no rows.
	nameless
	unreadable
)

// sighting is one version of a file, as far as a survey can tell.
type sighting struct {
	path target.Path
	size int64
	hash string
}

// suspect is a file that may hold erased rows.
type suspect struct {
	*tree.File
	// journal commits the changes to it, and store has its bytes.
	journal string
	store   target.Target
	// version is blank if the file may not be opened.
	version string
	// isVerified says that it is as its entry says.
	isVerified bool
	holders
	// rows are what becomes of those that say whose they are. unnamed are the others, if they were a selected participant's.
	rows, unnamed tally
	// adopts says that they are, and keeps that the file stays. narrows says that columns go, which only erased rows had a value in.
	adopts, keeps, narrows bool
	doubt                  doubt
	// cause words the doubt, and mentions says that the file's name or text has an erased ID.
	cause    string
	mentions bool
}

func (e *erasure) newSuspect(file *tree.File, journal string, store target.Target) *suspect {
	if file.Kind == tree.SchemaFile {
		file.Match.Topic = route.SchemaTopic(path.Base(file.Path.Name))
	}
	if file.Template == nil {
		file.Template, file.Match.Span = e.Tree.Template(file.Match.Topic), route.Always()
	}
	return &suspect{File: file, journal: journal, store: store}
}

func (s *suspect) sighting() sighting {
	return sighting{s.Path, s.Size, cmp.Or(s.Entry, &catalog.Entry{}).Hash}
}

// listsAll tells that its entry has the IDs of all rows as the records had them, and not as a path has them.
func (s *suspect) listsAll() bool {
	entry := s.Entry
	return entry != nil && entry.Version().Created > 0 && len(entry.Participants) > 0
}

func (s *suspect) hasOtherRows() bool { return s.others || s.rows.goneCount() < s.rows.count }

// times bound those of its rows.
func (s *suspect) times() catalog.Times {
	switch {
	case s.Entry != nil && s.Fault == "":
		return s.Entry.Times
	case s.Match.Timeless:
		return catalog.Times{Timeless: true}
	case s.Match.Span != route.Always():
		return catalog.Times{First: s.Match.Span.From.UnixMilli(), Last: s.Match.Span.Until.UnixMilli() - 1, Timed: true}
	}
	return catalog.Times{First: math.MinInt64, Last: math.MaxInt64, Timed: true, Timeless: true}
}

// planFiles surveys the tree, reads the files that are not settled, and keeps those that must change.
func (e *erasure) planFiles(ctx context.Context) (err error) {
	var selection tree.Selection
	for _, one := range e.selected {
		if e.isByAge() {
			selection.Topics = append(selection.Topics, one.Topic)
		}
	}
	e.survey, err = e.Tree.Survey(ctx, selection, e.listing)
	if err != nil {
		return err
	}
	defer e.survey.Close()
	e.Tree.Buckets = e.survey.Buckets // as the catalog may stop naming one
	e.planned, e.schemas = nil, map[string]topicSchemas{}
	for _, topic := range e.survey.Topics {
		e.metTopics[topic.Name], e.schemas[topic.Name] = true, e.readSchemas(topic)
	}
	for _, topic := range e.survey.Topics {
		journal := strayJournal // a misread path must not give its name to a journal: it may be the ID
		if topic.HasState {
			journal = topic.Name
		}
		if err := cmp.Or(e.examineAll(ctx, journal, topic.Files(ctx)), topic.DamagedPage); err != nil {
			return fmt.Errorf("%s: %w", topic.Name, err)
		}
	}
	if err := e.examineAll(ctx, strayJournal, e.survey.Others()); err != nil {
		return err
	}
	e.askPaths(e.planned)
	e.planned = slices.DeleteFunc(e.planned, func(s *suspect) bool { return !e.decide(s) })
	return nil
}

// examineAll adds to the plan the files that need a decision.
func (e *erasure) examineAll(ctx context.Context, journal string, files iter.Seq2[*tree.File, error]) error {
	for some, err := range parallel.Chunks(files, examinedAtOnce) {
		if err != nil {
			return err
		}
		var suspects []*suspect
		for _, file := range some {
			if s := e.newSuspect(file, journal, e.state.Target); e.isSuspect(s) {
				suspects = append(suspects, s)
			}
		}
		if err := e.examineSome(ctx, suspects); err != nil {
			return err
		}
		for _, s := range suspects {
			if s.doubt != noDoubt || s.rows.matters() || s.narrows || e.listsGone(s) {
				e.planned = append(e.planned, s)
			} else if s.version != "" {
				e.settled[s.sighting()] = true
			}
		}
	}
	return nil
}

// isSuspect notes what the survey tells of a file. It clears one by its IDs only if both its path and its entry say that it is of others.
func (e *erasure) isSuspect(s *suspect) bool {
	if s.Fault.IsDamage() {
		e.damaged[s.Path] = true
	}
	if s.Entry != nil {
		for _, p := range s.Entry.Participants {
			e.met[p] = true
		}
		for _, user := range s.Entry.Mentioned {
			e.met[catalog.Participant{User: user}] = true
		}
		s.theirs = slices.ContainsFunc(s.Entry.Participants, e.isSelected)
	} else if s.Match.UserID != "" && !e.mayBeInScope(s) {
		e.met[catalog.Participant{Project: s.Match.ProjectID, User: s.Match.UserID}] = true
	}
	if s.Entry != nil && e.isOthersPath(s.Match) && !e.mayHaveID(s) {
		e.noteHolders(s.Path, holders{others: true})
		return false
	}
	if e.isByAge() && s.IsMisdated() { // which must not hold up the retention of other files
		e.leave(s.Path.String(), tree.ErrMisdated.Error())
	}
	return !e.settled[s.sighting()] && e.mayBeInScope(s)
}

// mayHaveID goes by a file's entry. Rows that were filed without an ID may have one by today's settings.
func (e *erasure) mayHaveID(s *suspect) bool {
	mayBeSelected := func(p catalog.Participant) bool {
		return e.has(func(one catalog.Erasure) bool { return mayBe(one, p) })
	}
	return slices.ContainsFunc(s.Entry.Participants, mayBeSelected) || e.mayName(s.Match.Topic, s.Entry)
}

// mayBeInScope goes by a file's topic and times. A file that is of no known topic is only of interest for its IDs.
func (e *erasure) mayBeInScope(s *suspect) bool {
	times := s.times()
	return e.has(func(one catalog.Erasure) bool {
		hasTopic := one.Topic == "" || one.Topic == s.Match.Topic || s.Match.Topic == "" && idOf(one) != ""
		return hasTopic && (times.Timeless || one.MayErase(times))
	})
}

func (e *erasure) examineSome(ctx context.Context, suspects []*suspect) error {
	e.Observe(job.Event{Kind: job.FilesPlanned, Count: int64(len(suspects))})
	err := parallel.Each(ctx, job.MaxOpenOutputs, suspects, func(ctx context.Context, s *suspect) error {
		err := e.examine(ctx, s)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			s.holders, s.doubt = holders{}, noDoubt
		case errors.Is(err, fs.ErrPermission), errors.Is(err, target.ErrArchived):
			s.doubt, s.cause = unreadable, err.Error()
		case tree.IsOutOfReach(err): // such as a link that leads out of the tree, which may be anyone's
			s.doubt, s.cause, s.others = unreadable, err.Error(), true
		case err != nil:
			return fmt.Errorf("%v: %w", s.Path, err)
		}
		e.Observe(job.Event{Kind: job.FileRead, Name: s.Path.String(), Count: s.rows.goneCount()})
		return nil
	})
	for _, s := range suspects {
		e.noteHolders(s.Path, s.holders)
		if s.Fault.IsDamage() {
			e.damaged[s.Path] = true
		}
		for p := range s.rows.owners {
			e.met[p] = true
		}
		s.rows.owners = nil
	}
	return err
}
