// Package export writes the rows of a tree as one table, by user and then in time order.
package export

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/table"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

// Options are the flags of the command, and the settings that bear on it.
type Options struct {
	tree.Selection
	// Pseudonyms, if set, are those of the selected users.
	Pseudonyms map[string]string
	// Fields are columns, or fields with all columns below them. None is all.
	Fields []string
	// Explode names the lists for each of whose items there is a row.
	Explode []string
	// Where is an expression that a row must satisfy.
	Where string
	// As is "csv", "json", "parquet" or "xlsx". If it is blank, File tells.
	As string
	// File is the name that the result will have, or blank.
	File string
	// ForSpreadsheet starts CSV with a byte-order mark. KeepFormulas leaves text in it that a spreadsheet would run.
	ForSpreadsheet, KeepFormulas bool
}

// Export is what the options ask for, checked as far as that needs no tree.
type Export struct {
	Options
	name   fileName
	filter *filter
	// runSize is the number of bytes of rows that are sorted at a time, and sheetRows what a sheet holds.
	runSize, sheetRows int
}

var forms = map[string]func(*job, context.Context, io.Writer) error{
	"csv": (*job).writeCSV, "json": (*job).writeJSON, "parquet": (*job).writeParquet, "xlsx": (*job).writeWorkbook,
}

// New checks the options. Its errors are [tree.UsageError]s.
func New(options Options) (_ *Export, err error) {
	e := &Export{Options: options, name: readName(options.File), runSize: usualRunSize, sheetRows: maxSheetRows}
	e.As = cmp.Or(strings.ToLower(e.As), e.name.form)
	e.Fields, e.Explode = trimmed(e.Fields), trimmed(e.Explode)
	slices.SortStableFunc(e.Explode, func(a, b string) int { return len(a) - len(b) }) // a list before those within it
	switch {
	case e.As == "":
		return nil, tree.Usagef("--file %s names no form that export writes: end it in .csv, .json, .parquet or .xlsx, or give --as", e.File)
	case forms[e.As] == nil:
		return nil, tree.Usagef("--as %q is not csv, json, parquet or xlsx", e.As)
	case len(e.Topics) == 0 && e.As != "xlsx":
		return nil, tree.Usagef("export needs --topic, or --file NAME.xlsx for all topics; report lists the topics of a tree")
	case e.ForSpreadsheet && e.As != "csv":
		return nil, tree.Usagef("--for-spreadsheet applies only to --as csv")
	}
	if _, err := e.Span(); err != nil {
		return nil, err
	}
	e.filter, err = newFilter(e.Where)
	return e, err
}

func trimmed(names []string) (all []string) {
	for _, name := range names {
		all = append(all, strings.TrimSpace(name))
	}
	return all
}

// IsText is false if the result is not for a terminal.
func (e *Export) IsText() bool { return e.As == "csv" || e.As == "json" }

// job is one export of a tree.
type job struct {
	*Export
	from    tree.Tree
	sources []*source
	// topicColumn is the name that it has in those sources that name their topic.
	topicColumn string
	tally       tally
	readOne     func()
}

// source is a topic with the shape of its writers' schemas.
type source struct {
	*tree.Topic
	shape      *table.Shape
	namesTopic bool
}

// Write writes the rows. If the error matches [tree.ErrDamaged], all that can be read was written.
func (e *Export) Write(ctx context.Context, from tree.Tree, out io.Writer, log *slog.Logger) error {
	from.Log, from.Pseudonyms = log, e.Pseudonyms
	survey, err := from.Survey(ctx, e.Selection, tree.Listed)
	if err != nil {
		return err
	}
	defer survey.Close()
	j := &job{Export: e, from: from, readOne: func() {}}
	files, err := j.findSources(ctx, survey)
	if err != nil {
		return err
	}
	if from.Progress != nil {
		var end func()
		j.readOne, end = from.Progress(files)
		defer end()
	}
	compressed, err := compressors[e.name.compression](out, e.name.inner)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(compressed, 64<<10)
	if err := forms[e.As](j, ctx, buffered); err != nil {
		return err
	}
	if err := j.tally.conclude(log); err != nil {
		return err
	}
	return cmp.Or(buffered.Flush(), compressed.Close(), survey.Conclude())
}

func (j *job) findSources(ctx context.Context, survey *tree.Survey) (files int, _ error) {
	taken := map[string]bool{}
	for _, topic := range survey.Topics {
		shape, err := table.Of(ctx, topic)
		if err := cmp.Or(topic.Err, err); err != nil {
			return 0, err
		}
		for _, c := range shape.Table().Members {
			name, _, _ := strings.Cut(c.Field, ".")
			taken[name] = true
		}
		namesTopic := len(j.Topics) > 1
		if j.As == "xlsx" {
			namesTopic = len(topic.Name) > maxSheetName || slices.Contains(j.Fields, "topic")
		}
		j.sources, files = append(j.sources, &source{topic, shape, namesTopic}), files+topic.Count
	}
	j.topicColumn = table.FreeName(func(name string) bool { return taken[name] }, "topic")
	return files, nil
}

// tally counts what the result does not show.
type tally struct {
	// itemless records have nothing to explode.
	itemless int
	// These count the rows that match --where, or have a value for each of its fields.
	evaluated, failed int
	failure           error
}

func (t *tally) add(other tally) {
	*t = tally{t.itemless + other.itemless, t.evaluated + other.evaluated, t.failed + other.failed, cmp.Or(t.failure, other.failure)}
}

func (t *tally) conclude(log *slog.Logger) error {
	if t.itemless > 0 {
		log.Warn("some records have no item to explode, and give no row", "records", t.itemless)
	}
	if t.failed > 0 && t.failed == t.evaluated {
		return tree.Usagef("--where fails on every row: %w", t.failure)
	}
	if t.failed > 0 {
		log.Warn("left out the rows on which --where fails", "rows", t.failed, "error", t.failure)
	}
	return nil
}
