package route

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
)

// This file reads the owner and the time of a row from its cells. That serves a job which must keep the row's
// bytes, or has no schema for it: of an extract, a stray file or an output that a run has just found.

// RowTime gives the Unix milliseconds by which a row was routed to a file with that span. Cells do not
// show all that a schema does, so a field whose time is outside the span is ignored.
func (t *Template) RowTime(cells []format.Cell, span Span) (millis int64, ok bool) {
	for i := range t.timeFields {
		if millis, ok := t.timeFields[i].within(span, findCell(cells, t.timeFields[i].name)); ok {
			return millis, true
		}
	}
	for _, field := range t.timeFields {
		if millis, ok := field.inJSON().within(span, findCell(cells, field.name)); ok {
			return millis, true
		}
	}
	return 0, false
}

// within also tries the units of logical types, of which a cell does not tell.
func (f *timeField) within(span Span, cell format.Cell) (int64, bool) {
	isLikely := func(millis int64) bool { return span != Always() || isPlausible(time.UnixMilli(millis)) }
	millis, ok := f.fromCell(cell)
	ok = ok && span.Holds(time.UnixMilli(millis))
	if !f.chosen && f.rules == FirstRules || ok && isLikely(millis) {
		return millis, ok
	}
	other := timeField{kinds: numbers}
	for _, other.unit = range []time.Duration{time.Millisecond, time.Microsecond, time.Nanosecond, day} {
		if typed, found := other.fromCell(cell); found && span.Holds(time.UnixMilli(typed)) && isLikely(typed) {
			return typed, true
		}
	}
	return millis, ok
}

// fromCell is to a cell what read is to a record. Whole numbers are the only ones that are printed without a point.
func (f *timeField) fromCell(cell format.Cell) (millis int64, ok bool) {
	text := string(cell.Text)
	if text == "" {
		return 0, false
	}
	if at, ok, _ := f.parse(text); ok || cell.Kind == format.String {
		return at.UnixMilli(), ok
	}
	if !strings.Contains(text, ".") {
		v, err := strconv.ParseInt(text, 10, 64)
		millis, ok = toMillis(v, f.unit)
		return millis, ok && err == nil && f.kinds&(1<<avro.Long) != 0
	}
	v, err := strconv.ParseFloat(text, 64)
	millis, ok = floatToMillis(v, f.unit)
	return millis, ok && err == nil && f.kinds&(1<<avro.Double) != 0 && f.unit != day // which is counted in whole numbers
}

// RowIDs gives the IDs in a row that was read back from a file. What is missing is blank.
func (t *Template) RowIDs(cells []format.Cell) (project, user string) {
	return t.rowID(cells, projectID), t.rowID(cells, userID)
}

// rowID is to cells what [Router.readID] is to a record.
func (t *Template) rowID(cells []format.Cell, id int) string {
	names := slices.Clip(t.namedIDs[id])
	hasKey := slices.ContainsFunc(cells, func(c format.Cell) bool { return isBelow(c.Name, "key") })
	if hasKey {
		names = append(names, "key."+idNames[id])
	} else if id == userID && !areFlat(cells) {
		names = append(names, "key")
	}
	if !hasKey || t.Rules() != FirstRules {
		names = append(names, "value."+idNames[id])
	}
	for _, name := range names {
		if text := findCell(cells, name).Text; len(text) > 0 {
			return string(text)
		}
	}
	return ""
}

// findCell is to cells what findField is to a schema.
func findCell(cells []format.Cell, name string) format.Cell {
	if part, rest, ok := strings.Cut(name, "."); ok && (part == "key" || part == "value") {
		if cell, found := cellNamed(cells, rest); found && areFlat(cells) {
			return cell
		}
	}
	cell, _ := cellNamed(cells, name)
	return cell
}

func cellNamed(cells []format.Cell, name string) (format.Cell, bool) {
	i := slices.IndexFunc(cells, func(c format.Cell) bool { return c.Name == name })
	if i < 0 {
		i = slices.IndexFunc(cells, func(c format.Cell) bool { return strings.EqualFold(c.Name, name) })
	}
	if i < 0 {
		return format.Cell{}, false
	}
	return cells[i], true
}

func areFlat(cells []format.Cell) bool {
	var o outline
	for _, cell := range cells {
		o.key, o.value = max(o.key, holdingOfCell(cell, "key")), max(o.value, holdingOfCell(cell, "value"))
		o.ownUser = o.ownUser || strings.EqualFold(cell.Name, "userId")
		o.valueUser = o.valueUser || strings.EqualFold(cell.Name, "value.userId")
	}
	return o.isFlat()
}

// holdingOfCell cannot tell a record from an array or map, nor in CSV a null from empty text.
func holdingOfCell(cell format.Cell, field string) holding {
	switch {
	case isBelow(cell.Name, field):
		return holdsRecord
	case !strings.EqualFold(cell.Name, field):
		return holdsNothing
	case len(cell.Text) == 0 && cell.Kind != format.String:
		return holdsNull
	}
	return holdsScalar
}

func isBelow(name, field string) bool {
	return len(name) > len(field) && name[len(field)] == '.' && strings.EqualFold(name[:len(field)], field)
}
