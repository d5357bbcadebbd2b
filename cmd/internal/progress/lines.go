package progress

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// ForPeople is a log without quotes and escapes: a message, and below it each attribute on a line of its own.
func ForPeople(out io.Writer, level slog.Level) slog.Handler { return people{out: out, level: level} }

type people struct {
	out        io.Writer
	level      slog.Level
	attributes []slog.Attr
}

func (p people) Enabled(_ context.Context, level slog.Level) bool { return level >= p.level }

func (p people) WithAttrs(attributes []slog.Attr) slog.Handler {
	p.attributes = slices.Concat(p.attributes, attributes)
	return p
}

// WithGroup flattens the group.
func (p people) WithGroup(string) slog.Handler { return p }

func (p people) Handle(_ context.Context, record slog.Record) error {
	text := fmt.Appendf(nil, "%s %s %s\n", record.Time.Format(time.TimeOnly), record.Level, record.Message)
	for _, attribute := range slices.AppendSeq(slices.Clone(p.attributes), record.Attrs) {
		text = fmt.Appendf(text, "  %s: %s\n", attribute.Key, Printable(attribute.Value.Resolve().String()))
	}
	_, err := p.out.Write(text)
	return err
}

// Printable quotes text that would otherwise break a line, or steer a terminal.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
