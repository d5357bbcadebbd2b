package tree

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
)

// This file holds paths, entries and rows against a selection.

// These stand for an ID that a record lacks, in a path or a selection.
const (
	unknownProject = "unknown-project"
	unknownUser    = "unknown-user"
)

// Participant is a user in a project, as the records have them. An ID that they lack is blank.
type Participant = catalog.Participant

// Named gives a participant as it is shown and selected: with "unknown-user" or the like for a blank ID.
func Named(p Participant) Participant {
	return Participant{Project: cmp.Or(p.Project, unknownProject), User: cmp.Or(p.User, unknownUser)}
}

func idInPath(name string) string {
	if name == unknownProject || name == unknownUser {
		return ""
	}
	return name
}

// only gives the value of a list that has just one.
func only(values []string) string {
	if len(values) != 1 {
		return ""
	}
	return values[0]
}

// picker is a selection, compiled.
type picker struct {
	Selection
	projects, users idSet
	// window is that of the users who have no period. Reach holds all windows.
	window  window
	windows map[string]window
	reach   route.Span
	// goesByTime says that some window is not all.
	goesByTime bool
}

// idSet is the selected projects, or the selected users. A path drops some characters, so that "1.12" and "11.2" share a folder.
type idSet struct{ ids, folders map[string]bool }

func newIDSet(ids []string, unknown string) idSet {
	s := idSet{map[string]bool{}, map[string]bool{}}
	for _, id := range ids {
		s.ids[id] = true
		for _, name := range route.CleanIDs(id) {
			s.folders[cmp.Or(name, unknown)] = true
		}
	}
	return s
}

func (s idSet) has(id string) bool { return len(s.ids) == 0 || s.ids[id] }

func (s idSet) mayBeIn(folder string) bool {
	return len(s.ids) == 0 || folder == "" || s.folders[folder]
}

// window is the selected times. Wall has them as the clocks of their zone show them, for a time that has no zone.
type window struct {
	span, wall route.Span
	isAll      bool
}

func newWindow(selection, period Selection) (window, error) {
	span, err := selection.Span()
	if err != nil {
		return window{}, err
	}
	own, err := period.Span()
	if own.From.After(span.From) {
		span.From = own.From
	}
	if own.Until.Before(span.Until) {
		span.Until = own.Until
	}
	return window{span, selection.onWallClocks(span), span == route.Always()}, err
}

func (w window) holds(record *Record) bool {
	switch {
	case w.isAll || !record.Timed:
		return w.isAll
	case record.Zoneless:
		return w.wall.Holds(time.UnixMicro(record.Micros))
	}
	return w.span.Holds(time.UnixMicro(record.Micros))
}

func newPicker(selection Selection) (_ *picker, err error) {
	p := &picker{
		Selection: selection, windows: map[string]window{},
		projects: newIDSet(selection.Projects, unknownProject), users: newIDSet(selection.Users, unknownUser),
	}
	p.window, err = newWindow(selection, Selection{})
	if err != nil {
		return nil, err
	}
	p.reach, p.goesByTime = p.window.span, !p.window.isAll
	p.extendReach(p.window.wall)
	for user := range selection.Periods {
		w, err := newWindow(selection.Of(user))
		if err != nil {
			return nil, fmt.Errorf("the period of %s: %w", user, err)
		}
		p.windows[user], p.goesByTime = w, p.goesByTime || !w.isAll
		p.extendReach(w.span)
		p.extendReach(w.wall)
	}
	return p, nil
}

func (p *picker) extendReach(span route.Span) {
	if span.From.Before(p.reach.From) {
		p.reach.From = span.From
	}
	if span.Until.After(p.reach.Until) {
		p.reach.Until = span.Until
	}
}

// isBounded tells that some times are selected for nobody.
func (p *picker) isBounded() bool { return p.reach != route.Always() }

func (p *picker) windowOf(user string) window {
	if own, has := p.windows[cmp.Or(user, unknownUser)]; has {
		return own
	}
	return p.window
}

func (p *picker) picks(owner Participant) bool {
	owner = Named(owner)
	return p.projects.has(owner.Project) && p.users.has(owner.User)
}

func (p *picker) picksAny(owners []Participant) bool {
	return len(p.Projects)+len(p.Users) == 0 || slices.ContainsFunc(owners, p.picks)
}

// mayHold goes by a path alone.
func (p *picker) mayHold(match route.Match) bool {
	inTime := match.Span.From.Before(p.reach.Until) && p.reach.From.Before(match.Span.Until)
	if match.Timeless {
		inTime = !p.isBounded()
	}
	return inTime && p.mayPick(match)
}

// mayPick goes by the topic and the IDs in a path.
func (p *picker) mayPick(match route.Match) bool {
	return p.hasTopic(match.Topic) && p.projects.mayBeIn(match.ProjectID) && p.users.mayBeIn(match.UserID)
}

func (p *picker) mayHoldTimes(times catalog.Times) bool {
	return !p.isBounded() || times.Timed && time.UnixMilli(times.First).Before(p.reach.Until) && time.UnixMilli(times.Last+1).After(p.reach.From)
}

// holdsTimes tells that all of some times are in a span.
func holdsTimes(span route.Span, times catalog.Times) bool {
	return span.Holds(time.UnixMilli(times.First)) && span.Holds(time.UnixMilli(times.Last))
}
