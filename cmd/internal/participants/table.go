package participants

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// This file finds the header and the rows in the text of a list.

// maxTitleLines is how far down the header may be.
const maxTitleLines = 20

var (
	knownColumns = []string{"user", "pseudonym", "timezone", "from", "to"}
	// looseName lets "Time zone" and "time_zone" be one name.
	looseName = strings.NewReplacer(" ", "", "_", "", "-", "")
	// codeFence comes along with a list that is copied from Markdown. The first is passed over as a title.
	codeFence = regexp.MustCompile("^(```|~~~)")
)

type table struct {
	header []string // in lower case
	rows   []row
}

// row is not blank, and its cells are trimmed of spaces and invisible marks.
type row struct {
	line  int
	cells []string
}

func readTable(text []byte) (*table, error) {
	// The separator is the one that makes "user" a column, and splits the header most.
	t := &table{}
	var rest *csv.Reader
	for _, separator := range ",;\t" {
		rows := csv.NewReader(bytes.NewReader(text))
		rows.Comma, rows.FieldsPerRecord, rows.TrimLeadingSpace = separator, -1, separator != '\t'
		if header := findHeader(rows); len(header) > len(t.header) {
			t.header, rest = header, rows
		}
	}
	if rest == nil {
		return nil, errors.New(`the first row has no column "user": save the list as CSV, with that header`)
	}
	if err := t.checkHeader(); err != nil {
		return nil, err
	}
	for hasEnded := false; ; {
		next, err := nextRow(rest)
		switch {
		case err == io.EOF:
			return t, nil
		case err != nil:
			return nil, err
		case hasEnded:
			return nil, fmt.Errorf("line %d comes after the code fence that ends the list: keep only the list", next.line)
		case codeFence.MatchString(next.cells[0]):
			hasEnded = true
		case strings.Join(next.cells[min(len(next.cells), len(t.header)):], "") != "":
			return nil, fmt.Errorf("line %d has more cells than the header", next.line)
		default:
			t.rows = append(t.rows, next)
		}
	}
}

// findHeader passes over titles and Excel's "sep=" line. It gives nil if there is no header.
func findHeader(rows *csv.Reader) []string {
	for range maxTitleLines {
		candidate, _ := nextRow(rows) // a title need not be CSV
		for i, name := range candidate.cells {
			candidate.cells[i] = looseName.Replace(strings.ToLower(name))
		}
		if slices.Contains(candidate.cells, "user") {
			return candidate.cells
		}
	}
	return nil
}

func nextRow(rows *csv.Reader) (row, error) {
	for {
		cells, err := rows.Read()
		if err != nil {
			return row{}, err
		}
		for i := range cells {
			cells[i] = strings.TrimFunc(cells[i], func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
		}
		if strings.Join(cells, "") != "" {
			line, _ := rows.FieldPos(0)
			return row{line, cells}, nil
		}
	}
}

func (t *table) cell(r row, column string) string {
	i := slices.Index(t.header, column)
	if i < 0 || i >= len(r.cells) {
		return ""
	}
	return r.cells[i]
}

func (t *table) checkHeader() error {
	for i, name := range t.header {
		if slices.Contains(knownColumns, name) && slices.Contains(t.header[:i], name) {
			return fmt.Errorf("there are two columns %q", name)
		}
	}
	return nil
}

func (t *table) unknownColumns() (names []string) {
	for i, name := range t.header {
		isUsed := name != "" || slices.ContainsFunc(t.rows, func(r row) bool { return i < len(r.cells) && r.cells[i] != "" })
		if isUsed && !slices.Contains(knownColumns, name) {
			names = append(names, name)
		}
	}
	return names
}
