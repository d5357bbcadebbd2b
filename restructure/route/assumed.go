package route

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
)

// This file routes the rows of another tree as their source records would be, although fields were excluded from them.

// ErrUntold says that a record's place depends on a field that it has lost.
var ErrUntold = errors.New("it was excluded from the old tree, or is in a field that the new settings do not name, and the old paths do not tell it")

// Provenance is what an old output tells of its rows, beside their bytes.
type Provenance struct {
	// Written are the schemas that they may have had before the exclusions.
	Written []*avro.Type
	// Match is that of its path, and Values gives what stands there for each parameter.
	Match  Match
	Values func() map[string]string
	// TellsOwners says that a blank ID of [Router.AssumeOwner] is one that the source records lacked too.
	TellsOwners bool
}

// assumed stands in for what a router's records lack.
type assumed struct {
	// texts are for the three IDs and then the fields. Lost says of each that what the record has there does not count.
	texts []string
	lost  []bool
	// moment is the start of the old time bin, and last its end.
	moment Moment
	last   int64
}

// Of gives a router like one that is still unused, for the rows of an old output. It fails if the template needs what those have lost.
func (r *Router) Of(from Provenance) (*Router, error) {
	r = new(*r)
	r.clocks, r.places = slices.Clone(r.clocks), map[string]*Place{}
	t, schema, a := r.template, r.schema, &r.assumed
	a.texts, a.lost = make([]string, len(idNames)), make([]bool, len(idNames))
	if !from.Match.Timeless && from.Match.Span != Always() {
		a.moment, a.last = Moment{Millis: from.Match.Span.From.UnixMilli(), Known: true}, from.Match.Span.Until.UnixMilli()-1
	}
	for _, per := range []int64{1e3, 1e6} { // a bin that the first rules misdated stands for the time that was meant
		if !t.timeFields[0].hasUnit && isPlausible(time.UnixMilli(a.moment.Millis/per)) {
			a.moment.Millis, a.last = a.moment.Millis/per, a.last/per
		}
	}
	isWhole := slices.ContainsFunc(from.Written, func(written *avro.Type) bool { return written.Source == schema.Source })
	if isWhole || len(from.Written) == 0 {
		return r, nil
	}
	for id, name := range idNames {
		a.lost[id] = from.lacksFirst(schema, append(slices.Clone(t.namedIDs[id]), "key."+name, "value."+name))
	}
	var timeNames []string
	for _, field := range t.timeFields {
		timeNames = append(timeNames, field.name)
	}
	lacksTime := from.lacksFirst(schema, timeNames)
	if lacksTime {
		r.clocks = nil
	}
	for _, part := range t.parameters() {
		if part.TimeStep > 0 && lacksTime && !a.moment.Known && !from.Match.Timeless {
			return nil, fmt.Errorf("the new paths need the time, and %w", ErrUntold)
		}
		if !a.provide(part, schema, from) {
			return nil, fmt.Errorf("the new paths need ${%s}, and %w", part.name, ErrUntold)
		}
	}
	return r, nil
}

// lacksFirst tells that rows have lost the first of some fields that their source records had.
func (p Provenance) lacksFirst(schema *avro.Type, names []string) bool {
	for _, name := range names {
		if findField(schema, name) != nil {
			return false
		}
		if !slices.ContainsFunc(p.Written, func(written *avro.Type) bool { return findField(written, name) == nil }) {
			return true
		}
	}
	return false
}

// provide finds what a parameter needs of the lost fields, and reports whether it is known.
func (a *assumed) provide(p part, schema *avro.Type, from Provenance) (known bool) {
	id := slices.Index(idNames[:], strings.TrimPrefix(p.name, "key:"))
	isLost := id >= 0 && a.lost[id]
	for _, name := range p.Fields {
		isLost = isLost || from.lacksFirst(schema, []string{name})
	}
	first := len(a.texts)
	a.texts, a.lost = append(a.texts, make([]string, len(p.Fields))...), append(a.lost, slices.Repeat([]bool{isLost}, len(p.Fields))...)
	if !isLost {
		return true
	}
	values := from.Values()
	text, known := values[p.name]
	if !known && id >= 0 {
		text, known = values[strings.TrimPrefix(p.name, "key:")]
	}
	if text == p.Missing || id >= 0 && strings.HasPrefix(text, "unknown-") {
		text = ""
	}
	switch {
	case len(p.Fields) > 0:
		a.texts[first] = text
		return known && (strings.HasPrefix(p.name, "key:") || strings.HasPrefix(p.name, "value:")) // a plug-in's value is no field's
	case id == projectID || id == userID:
		return known || from.TellsOwners
	}
	a.texts[id] = text
	return known
}

// AssumeOwner gives the records from now on the IDs that they lack.
func (r *Router) AssumeOwner(project, user string) {
	if a := &r.assumed; a.texts[projectID] != project || a.texts[userID] != user {
		a.texts[projectID], a.texts[userID], r.names, r.last = project, user, nil, nil
	}
}

// standIn completes the name with that position, which starts at start.
func (a *assumed) standIn(names []byte, start, position int) []byte {
	if position < len(a.texts) && (a.lost[position] || len(names) == start) {
		return append(names[:start], a.texts[position]...)
	}
	return names
}

// checkBin refuses a record that is known only to be of its old time bin, unless all of that has one place.
func (r *Router) checkBin(ctx context.Context, first Place) error {
	last, err := r.newPlace(ctx, time.UnixMilli(r.assumed.last).UTC(), true)
	if err == nil && last != first {
		return fmt.Errorf("the new paths need the time more exactly, and %w", ErrUntold)
	}
	return err
}
