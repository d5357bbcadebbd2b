package report

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/formula"
)

const timeLayout = "2006-01-02T15:04:05.999Z"

func (s *summary) header() []string {
	names := []string{"project", "user", "topic", "day", "records", "hours", "first", "last"}
	if s.stat != "" {
		names = append(names, "min", "mean", "max", "sum")
	}
	return names
}

// values gives what stands under the header: strings, numbers, and nil for what does not exist.
func (s *summary) values(d *day) []any {
	values := []any{d.Project, d.User, d.topic, nil, d.records, d.hours(), nil, nil}
	if d.date != noDate {
		values[3], values[6], values[7] = d.first.Format(time.DateOnly), d.first.Format(timeLayout), d.last.Format(timeLayout)
	}
	if s.stat != "" {
		for _, v := range d.numbers.statistics() {
			values = append(values, finite(v))
		}
	}
	return values
}

func finite(v float64) any {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return nil
	}
	return v
}

// texts prints the values of a day, with what a form does to text and to fractions.
func (s *summary) texts(d *day, text func(string) string, number func(float64) string) (texts []string) {
	for _, value := range s.values(d) {
		switch v := value.(type) {
		case nil:
			texts = append(texts, text(""))
		case string:
			texts = append(texts, text(v))
		case float64:
			texts = append(texts, number(v))
		default:
			texts = append(texts, fmt.Sprint(v))
		}
	}
	return texts
}

func exact(v float64) string {
	text, _ := json.Marshal(v) // it is finite
	return string(text)
}

func rounded(v float64) string {
	if math.Abs(v) >= 1e5 {
		return exact(math.Round(v))
	}
	return strconv.FormatFloat(v, 'g', 6, 64)
}

func writeTable(out io.Writer, s *summary) error {
	// An ID must not break the table, nor give orders to the terminal.
	printable := func(text string) string {
		if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
			return strconv.Quote(text)
		}
		return cmp.Or(text, "-")
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(s.header(), "\t"))
	for _, d := range s.days {
		fmt.Fprintln(table, strings.Join(s.texts(d, printable, rounded), "\t"))
	}
	return table.Flush()
}

func writeCSV(out io.Writer, s *summary) error {
	table := csv.NewWriter(out)
	_ = table.Write(s.header()) // Error reports a failure
	for _, d := range s.days {
		_ = table.Write(s.texts(d, func(text string) string { return string(formula.Neutralise([]byte(text))) }, exact))
	}
	table.Flush()
	return table.Error()
}

func writeJSON(out io.Writer, s *summary) error {
	header := s.header()
	for _, d := range s.days {
		members := make([]string, len(header))
		for i, value := range s.values(d) {
			text, err := json.Marshal(value)
			if err != nil {
				return err
			}
			members[i] = fmt.Sprintf("%q:%s", header[i], text)
		}
		if _, err := fmt.Fprintf(out, "{%s}\n", strings.Join(members, ",")); err != nil {
			return err
		}
	}
	return nil
}
