// Package participants reads a list of participants, as a spreadsheet saves it, and holds its IDs against a tree. It writes nothing.
package participants

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the image and Windows have no zones of their own
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

const maxSize = 64 << 20

// List is the content of a file with a user column, and perhaps the columns pseudonym, timezone, from and to.
type List struct {
	// Users are in the file's order, each once. There is at least one.
	Users []string
	// Pseudonyms are by user. The map is nil if there is no such column, and else has every user.
	Pseudonyms map[string]string
	// Unknown are the other columns that have a name or a value. Any of them may hold pseudonyms.
	Unknown []string
	// Periods are those of the users that have a zone or a date.
	Periods map[string]tree.Period
}

// Read gives an error that names the file, and the line if one is at fault.
func Read(path string) (List, error) {
	file, err := os.Open(path)
	if err != nil {
		return List{}, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize+1))
	if err != nil {
		return List{}, err
	}
	list, err := parse(text)
	if err != nil {
		return List{}, fmt.Errorf("%s: %w", path, err)
	}
	return list, nil
}

func parse(text []byte) (List, error) {
	if len(text) > maxSize {
		return List{}, fmt.Errorf("the file is larger than %d MiB", maxSize>>20)
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	t, err := readTable(text)
	if err != nil {
		return List{}, err
	}
	b := builder{
		hasPseudonyms: slices.Contains(t.header, "pseudonym"),
		pseudonyms:    map[string]string{}, taken: map[string]int{}, periods: map[string]tree.Period{}, zones: map[string]*time.Location{},
	}
	for _, row := range t.rows {
		b.dates.learn(t.cell(row, "from"))
		b.dates.learn(t.cell(row, "to"))
	}
	for _, row := range t.rows {
		user := t.cell(row, "user")
		err := b.addPeriod(user, t.cell(row, "timezone"), t.cell(row, "from"), t.cell(row, "to"))
		if err == nil {
			err = b.add(user, t.cell(row, "pseudonym"), row.line)
		}
		if err != nil {
			return List{}, fmt.Errorf("line %d: %w", row.line, err)
		}
	}
	list, err := b.finish()
	list.Unknown = t.unknownColumns()
	return list, err
}

type builder struct {
	hasPseudonyms bool
	users         []string
	pseudonyms    map[string]string
	// taken has the line of each pseudonym. It is in lower case, as a partner's file system may ignore case.
	taken   map[string]int
	periods map[string]tree.Period
	zones   map[string]*time.Location
	dates   dateOrder
}

func (b *builder) addPeriod(user, zone, from, to string) (err error) {
	var period tree.Period
	period.Zone, err = b.zone(zone)
	if err != nil {
		return err
	}
	period.From, err = b.dates.read(from)
	if err != nil {
		return err
	}
	period.To, err = b.dates.read(to)
	if err != nil {
		return err
	}
	if _, err := (tree.Selection{From: period.From, To: period.To, Zone: period.Zone}).Span(); err != nil {
		return fmt.Errorf("to (%s) is not after from (%s): to is the first day that does not count", to, from)
	}
	if _, isListed := b.pseudonyms[user]; isListed && b.periods[user] != period {
		return fmt.Errorf("the user %q is listed before, with another zone or period", user)
	}
	if period != (tree.Period{}) {
		b.periods[user] = period
	}
	return nil
}

// zone gives one pointer for one name, and nil for a blank.
func (b *builder) zone(name string) (*time.Location, error) {
	if name == "" || b.zones[name] != nil {
		return b.zones[name], nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("%q is not the name of a zone, such as Europe/Amsterdam or UTC", name)
	}
	b.zones[name] = zone
	return zone, nil
}

func (b *builder) add(user, pseudonym string, line int) error {
	earlier, isListed := b.pseudonyms[user]
	other, isTaken := b.taken[strings.ToLower(pseudonym)]
	switch {
	case user == "":
		return errors.New("the user is blank")
	case !utf8.ValidString(user + pseudonym):
		return errors.New("the text is not UTF-8: save the list as CSV UTF-8")
	case strings.ContainsFunc(user, func(r rune) bool { return r < ' ' }):
		return fmt.Errorf("the user %q has a control character", user)
	case isListed && earlier == pseudonym:
		return nil
	case isListed:
		return fmt.Errorf("the user %q is listed before, with another pseudonym", user)
	case !b.hasPseudonyms:
	case pseudonym == "":
		return fmt.Errorf("the user %q has no pseudonym", user)
	case isTaken:
		return fmt.Errorf("the pseudonym %q is repeated from line %d", pseudonym, other)
	case route.CleanID(pseudonym) != pseudonym:
		return fmt.Errorf("the pseudonym %q cannot name a folder: use letters, digits, - and _", pseudonym)
	}
	b.users, b.pseudonyms[user], b.taken[strings.ToLower(pseudonym)] = append(b.users, user), pseudonym, line
	return nil
}

func (b *builder) finish() (List, error) {
	if len(b.users) == 0 {
		return List{}, errors.New("the file lists no user")
	}
	if !b.hasPseudonyms {
		return List{Users: b.users, Periods: b.periods}, nil
	}
	for _, user := range b.users {
		if line, ok := b.taken[strings.ToLower(user)]; ok {
			return List{}, fmt.Errorf("line %d: the pseudonym is the real ID %q", line, user)
		}
	}
	return List{Users: b.users, Pseudonyms: b.pseudonyms, Periods: b.periods}, nil
}
