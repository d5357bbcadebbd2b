package route

import (
	"slices"
	"strings"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
)

// This file reads what an erasure goes by, beside a record's owner and time.

const receivedField = "value.timeReceived"

var receivedTime = &timeField{name: receivedField, kinds: numbers, unit: time.Second, rules: CurrentRules}

// Signs reads those of the records of one schema. It is for one goroutine.
type Signs struct {
	schema *avro.Type
	// named are the fields that the properties name for the user.
	named       []*selector
	namesOthers bool
	received    clock
	decoder     avro.Decoder
	users       []string
}

// NewSigns takes the fields that are excluded from the rows. If timeReceived is, no age can go by it.
func (t *Template) NewSigns(schema *avro.Type, excluded []string) *Signs {
	fields := t.findID(schema, userID)
	own := fields.inKey
	if IsFlat(schema) || holdingOf(schema, "key") <= holdsNull {
		own = fields.inValue
	}
	count := countUserFields(schema, map[*avro.Type]int{})
	hasNamed := slices.ContainsFunc(fields.named, func(field *selector) bool { return field != nil })
	s := &Signs{schema: schema, named: fields.named, namesOthers: count > 1 || count == 1 && own == nil || hasNamed}
	s.received.timeField = receivedTime
	if !convert.Excludes(excluded, receivedField) && !slices.Contains(excluded, "timeReceived") {
		s.received.field = findField(schema, receivedField)
	}
	return s
}

func isUserField(name string) bool { return strings.EqualFold(name, idNames[userID]) }

// countUserFields stops at two. A map may have such a key, and a record that holds itself has its fields again.
func countUserFields(t *avro.Type, counted map[*avro.Type]int) (count int) {
	if known, met := counted[t]; met {
		return known
	}
	counted[t] = 2
	switch t.Kind {
	case avro.Map:
		count = 2
	case avro.Array:
		count = 2 * countUserFields(t.Elem, counted)
	}
	for _, branch := range t.Branches {
		count += countUserFields(branch, counted)
	}
	for _, field := range t.Fields {
		count += countUserFields(field.Type, counted)
		if isUserField(field.Name) {
			count++
		}
	}
	counted[t] = min(count, 2)
	return counted[t]
}

// NamesOthers tells that a record may name another user than the one under which it is filed, or once was.
func (s *Signs) NamesOthers() bool { return s.namesOthers }

// Users gives every userId of a record that is known to decode, if the schema [Signs.NamesOthers]. They are valid until the next call.
func (s *Signs) Users(record []byte) []string {
	if !s.namesOthers {
		return nil
	}
	s.users = s.users[:0]
	s.decoder.Reset(record)
	s.walk(s.schema, false)
	for _, field := range s.named {
		s.decoder.Reset(record)
		s.walk(field.seek(&s.decoder), true)
	}
	return s.users
}

func (s *Signs) walk(t *avro.Type, isUser bool) {
	d := &s.decoder
	switch t.Kind {
	case avro.Union:
		if i := d.Index(len(t.Branches)); i >= 0 {
			s.walk(t.Branches[i], isUser)
		}
	case avro.Record:
		for i := 0; i < len(t.Fields) && d.Err() == nil; i++ {
			s.walk(t.Fields[i].Type, isUserField(t.Fields[i].Name))
		}
	case avro.Array, avro.Map:
		for items := d.Items(); items > 0; items = d.Items() {
			for ; items > 0 && d.Err() == nil; items-- {
				s.walk(t.Elem, t.Kind == avro.Map && isUserField(string(d.Bytes())))
			}
		}
	case avro.Null, avro.Bytes, avro.Fixed:
		d.Skip(t)
	default:
		if !isUser {
			d.Skip(t)
		} else if user := convert.AppendText(nil, d, t); len(user) > 0 {
			s.users = append(s.users, string(user))
		}
	}
}

// Received gives a record's timeReceived in Unix milliseconds, or 0.
func (s *Signs) Received(record []byte) int64 {
	millis, ok, _ := s.received.read(&s.decoder, s.received.seek(&s.decoder, record))
	if !ok {
		return 0
	}
	return millis
}

// RowUsers is [Signs.Users] for a row that was read back from a file.
func (t *Template) RowUsers(cells []format.Cell) (users []string) {
	for _, cell := range cells {
		if len(cell.Text) > 0 && isUserField(cell.Name[strings.LastIndex(cell.Name, ".")+1:]) {
			users = append(users, string(cell.Text))
		}
	}
	for _, name := range t.namedIDs[userID] {
		if cell := findCell(cells, name); len(cell.Text) > 0 {
			users = append(users, string(cell.Text))
		}
	}
	return users
}

// RowReceived is [Signs.Received] for a row that was read back from a file.
func RowReceived(cells []format.Cell) int64 { return CellReceived(findCell(cells, receivedField)) }

// CellReceived takes the cell of a timeReceived.
func CellReceived(cell format.Cell) int64 {
	millis, ok := receivedTime.within(Always(), cell)
	if !ok {
		return 0
	}
	return millis
}
