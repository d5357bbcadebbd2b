package route

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
)

// timeField is a field that may hold a record's time.
type timeField struct {
	name string
	// kinds has a bit for each kind of plain number that counts in units of unit.
	kinds uint16
	unit  time.Duration
	// layouts are the forms of text that the first rules take.
	layouts []string
	// chosen is set for the field that the properties name, and hasUnit if they name its unit too.
	chosen, hasUnit bool
	rules           Rules
}

const numbers = 1<<avro.Int | 1<<avro.Long | 1<<avro.Float | 1<<avro.Double

// A time outside these Unix seconds, the starts of 1980 and 2200, is taken for a number in the wrong unit.
const plausibleFrom, plausibleUntil = 315_532_800, 7_258_118_400

var (
	utcLayouts = []string{"2006-01-02T15:04:05Z", "2006-01-02T15:04:05", "2006-01-02T15:04Z", "2006-01-02T15:04"}
	isoLayouts = []string{
		time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05",
		"2006-01-02T15:04Z07:00", "2006-01-02T15:04Z0700", "2006-01-02T15:04Z07", "2006-01-02T15:04",
		"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07", "2006-01-02 15:04:05", time.DateOnly,
	}
	allLayouts = append(slices.Clone(isoLayouts), "2006-01-02 15:04:05Z0700", "2006-01-02 15:04Z07:00", "2006-01-02 15:04")

	// radarTimeFields are in order of precedence.
	radarTimeFields = []timeField{
		{name: "value.time", kinds: 1 << avro.Double, unit: time.Second},
		{name: "key.timeStart", kinds: 1 << avro.Double, unit: time.Second},
		{name: "key.start", kinds: 1 << avro.Long, unit: time.Millisecond},
		{name: "value.dateTime", layouts: utcLayouts},
		{name: "value.date", layouts: []string{time.DateOnly}},
		{name: "value.timeReceived", kinds: 1 << avro.Double, unit: time.Second},
		{name: "value.timeCompleted", kinds: 1 << avro.Double, unit: time.Second},
	}

	timeUnits = map[string]time.Duration{"": time.Second, "s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}

	logicalUnits = map[string]time.Duration{
		"date": day, "timestamp-millis": time.Millisecond, "timestamp-micros": time.Microsecond, "timestamp-nanos": time.Nanosecond,
		"local-timestamp-millis": time.Millisecond, "local-timestamp-micros": time.Microsecond, "local-timestamp-nanos": time.Nanosecond,
	}
)

// timeFields puts the field that the properties name, if any, before RADAR's own.
func timeFields(properties map[string]string, rules Rules) (fields []timeField, _ error) {
	name, unitName := properties["timeField"], properties["timeUnit"]
	unit, ok := timeUnits[strings.ToLower(unitName)]
	switch {
	case !ok:
		return nil, &PropertyError{"timeUnit", fmt.Errorf("%q is not one of s, ms, us and ns", unitName)}
	case name == "" && unitName != "":
		return nil, &PropertyError{"timeUnit", errors.New("it applies to timeField, which is not set")}
	case name != "":
		fields = []timeField{{name: name, kinds: numbers, unit: unit, layouts: isoLayouts, chosen: true, hasUnit: unitName != ""}}
	}
	fields = append(fields, radarTimeFields...)
	for i := range fields {
		fields[i].rules = rules
	}
	return fields, nil
}

// inJSON gives the field as it is usable in JSON, which may write a whole double as a long, and the reverse.
func (f timeField) inJSON() *timeField {
	if f.kinds != 0 {
		f.kinds |= 1<<avro.Long | 1<<avro.Double
	}
	return &f
}

func isPlausible(t time.Time) bool { return t.Unix() >= plausibleFrom && t.Unix() < plausibleUntil }

// MayBeSmallerUnit tells Unix milliseconds so far ahead that they may be a plausible time, counted in a smaller unit than it was taken for.
func MayBeSmallerUnit(millis int64) bool { return millis/1000 >= plausibleFrom*1000 }

func isPlausibleIn(unit time.Duration, number float64) bool {
	nanos := number * float64(unit)
	return nanos >= plausibleFrom*1e9 && nanos < plausibleUntil*1e9
}

// meaning is what a type says of its values, as far as the rules heed it.
func (f *timeField) meaning(t *avro.Type) string {
	switch {
	case t.Kind != avro.Int && t.Kind != avro.Long:
		return ""
	case f.rules != FirstRules:
		return t.Meaning()
	}
	return f.firstMeaning(t)
}

func (f *timeField) firstMeaning(t *avro.Type) string {
	if f.chosen && logicalUnits[t.Logical] != 0 {
		return t.Logical
	}
	return ""
}

// unitOf gives the unit of a number of type t, or zero if it is no time.
// Departs says that the first rules may have taken it otherwise.
func (f *timeField) unitOf(t *avro.Type, number float64) (unit time.Duration, departs bool) {
	if meaning := f.meaning(t); meaning != "" && (logicalUnits[meaning] != 0 || strings.HasPrefix(meaning, "time-")) {
		return logicalUnits[meaning], meaning != f.firstMeaning(t)
	}
	if f.kinds&(1<<t.Kind) != 0 {
		unit = f.unit
	}
	if isPlausibleIn(unit, number) || f.hasUnit || f.rules == FirstRules {
		return unit, false
	}
	for _, other := range [...]time.Duration{time.Millisecond, time.Microsecond} {
		if isPlausibleIn(other, number) {
			return other, true
		}
	}
	return unit, false
}

// read gives a value of type t in Unix milliseconds, if it is a usable time.
func (f *timeField) read(d *avro.Decoder, t *avro.Type) (millis int64, ok, departs bool) {
	switch t.Kind {
	case avro.String:
		at, ok, departs := f.parse(string(d.Bytes()))
		return at.UnixMilli(), ok, departs
	case avro.Double, avro.Float:
		v := readFloat(d, t)
		if f.unit == time.Second && t.Kind == avro.Double && v >= plausibleFrom && v < plausibleUntil { // as nearly all are
			return int64(v * 1000), true, false
		}
		unit, departs := f.unitOf(t, v)
		millis, ok = floatToMillis(v, unit)
		return millis, ok, departs
	case avro.Int, avro.Long:
		v := d.Long()
		unit, departs := f.unitOf(t, float64(v))
		millis, ok = toMillis(v, unit)
		return millis, ok, departs
	}
	return 0, false, false
}

func readFloat(d *avro.Decoder, t *avro.Type) float64 {
	if t.Kind == avro.Float {
		return float64(d.Float())
	}
	return d.Double()
}

func (f *timeField) parse(text string) (at time.Time, ok, departs bool) {
	at, ok = parseTime(text, f.layouts)
	if ok || f.rules == FirstRules {
		return at, ok, false
	}
	text, _, _ = strings.Cut(text, "[") // Java names the zone after the offset
	at, ok = parseTime(text, allLayouts)
	return at, ok, ok
}

func parseTime(text string, layouts []string) (time.Time, bool) {
	if len(text) < len(time.DateOnly) || text[len("2006")] != '-' { // it is no date, and an error costs memory
		return time.Time{}, false
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

func floatToMillis(v float64, unit time.Duration) (int64, bool) {
	switch {
	case unit == 0:
		return 0, false
	case unit >= time.Millisecond:
		v *= float64(unit / time.Millisecond)
	default:
		v /= float64(time.Millisecond / unit)
	}
	return int64(v), math.Abs(v) < math.MaxInt64
}

func toMillis(v int64, unit time.Duration) (int64, bool) {
	if unit == 0 {
		return 0, false
	}
	if factor := unit.Milliseconds(); factor > 1 {
		return v * factor, v == v*factor/factor
	}
	return floorDiv(v, int64(time.Millisecond/unit)), true
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
