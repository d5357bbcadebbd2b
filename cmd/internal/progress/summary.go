package progress

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/cleaner"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
)

// figure is a count, with its name in words.
type figure struct {
	name  string
	count int64
}

// Finish ends the bar, and gives the summary: a sentence on a terminal, and else a line
// in the log. With onlyIfBusy, that of a pass which read no file is left to the verbose log.
func (t *Tally) Finish(log *slog.Logger, onlyIfBusy bool) {
	t.EndBar()
	took := time.Since(t.started).Round(time.Millisecond)
	done, others := t.figures()
	level := slog.LevelInfo
	if onlyIfBusy && t.Read() == 0 {
		level = slog.LevelDebug
	}
	if t.terminal != nil && level == slog.LevelInfo {
		t.print(done, others, took)
		return
	}
	attributes := []slog.Attr{slog.String("task", string(t.Task))}
	for _, figure := range slices.Concat(done, others) {
		attributes = append(attributes, slog.Int64(strings.ReplaceAll(figure.name, " ", "_"), figure.count))
	}
	attributes = append(attributes, slog.Float64("seconds", float64(took.Milliseconds())/1000))
	if t.dryRun {
		attributes = append(attributes, slog.Bool("dry_run", true))
	}
	log.LogAttrs(context.Background(), level, "summary", attributes...)
}

// EndBar is Finish without a summary.
func (t *Tally) EndBar() {
	if t.bar != nil {
		t.terminal.endBar(t.bar)
	}
}

// figures gives what was done, and what there is to say of the rest.
func (t *Tally) figures() (done, others []figure) {
	done = []figure{{"files", t.Read()}, {"records", t.records}}
	if t.Task == Clean {
		done = append(done, figure{"deleted", t.verdicts[cleaner.Deleted]})
	} else if t.Task != Verify && t.Task != Audit || t.outputs > 0 {
		done = append(done, figure{"outputs", t.outputs}, figure{"rows added", t.counts[restructure.OutputWritten]})
	}
	others = []figure{
		{"rows removed", t.counts[restructure.RowsRemoved]},
		{"erased records", t.counts[restructure.RowsErased]},
		{"expired records", t.counts[restructure.RowsExpired]},
		{"expired rows", t.counts[restructure.OutputExpired]},
		{"kept without age", t.counts[restructure.RowsAgeless]},
		{"erased files", t.counts[restructure.SkippedErased]},
		{"already done", t.counts[restructure.SkippedDone]},
		{"too young", t.counts[restructure.SkippedYoung]},
		{"excluded", t.counts[restructure.SkippedExcluded]},
		{"over the limit", t.counts[restructure.SkippedOverLimit]},
		{"damaged", t.counts[restructure.FileDamaged]},
		{"outputs set aside", t.counts[restructure.OutputSetAside]},
		{"unread", t.Unread()},
		{"topics busy", t.counts[restructure.TopicBusy]},
		{"topics failed", t.counts[restructure.TopicFailed]},
	}
	for _, verdict := range slices.Sorted(maps.Keys(t.verdicts)) {
		if verdict != cleaner.Deleted {
			others = append(others, figure{"kept " + string(verdict), t.verdicts[verdict]})
		}
	}
	return done, slices.DeleteFunc(others, func(f figure) bool { return f.count == 0 })
}

func (t *Tally) print(done, others []figure, took time.Duration) {
	list := func(figures []figure) string {
		parts := make([]string, len(figures))
		for i, figure := range figures {
			parts[i] = fmt.Sprintf("%s: %d", figure.name, figure.count)
		}
		return strings.Join(parts, ", ")
	}
	name := strings.ToUpper(string(t.Task[:1])) + string(t.Task[1:])
	if t.dryRun {
		name += " (a dry run, which changed nothing)"
	}
	fmt.Fprintf(t.terminal, "%s took %v\n  %s\n", name, took, list(done))
	if len(others) > 0 {
		fmt.Fprintf(t.terminal, "  %s\n", list(others))
	}
}
