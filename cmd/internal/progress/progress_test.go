package progress

import (
	"bytes"
	"errors"
	"log/slog"
	"regexp"
	"testing"

	"github.com/radaroutputrestructure/radar-output-restructure/cleaner"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
)

func matches(t *testing.T, got *bytes.Buffer, want string) {
	t.Helper()
	if !regexp.MustCompile(want).Match(got.Bytes()) {
		t.Errorf("got\n%q\nand not\n%q", got, want)
	}
}

func TestAPersonGetsTheLogAndThenASummaryInWords(t *testing.T) {
	var screen bytes.Buffer
	terminal := &Terminal{out: &screen}
	log := slog.New(ForPeople(terminal, slog.LevelInfo))
	tally := Start(Restructure, terminal, false)
	for _, event := range []restructure.Event{
		{Kind: restructure.FilesPlanned, Count: 2},
		{Kind: restructure.FileRead, Name: "first", Count: 5}, {Kind: restructure.FileRead, Count: 7},
		{Kind: restructure.OutputWritten, Name: "a", Count: 4}, {Kind: restructure.OutputWritten, Name: "a", Count: 6, Again: true},
		{Kind: restructure.SkippedYoung, Count: 3},
	} {
		tally.Observe(event)
	}
	log.Warn("meanwhile")
	tally.Finish(log, false)
	matches(t, &screen, `(?s)WARN meanwhile\n.*Restructure took \S+\n  files: 2, records: 12, outputs: 1, rows added: 10\n  too young: 3\n$`)
}

func TestTheLogForPeopleQuotesOnlyWhatWouldSteerTheTerminal(t *testing.T) {
	var screen bytes.Buffer
	log := slog.New(ForPeople(&screen, slog.LevelInfo)).With("topic", "a\x1b[2J")
	log.Debug("hidden")
	log.Error("failed", "error", errors.New(`no "x" here`))
	matches(t, &screen, `^\d\d:\d\d:\d\d ERROR failed\n  topic: "a\\x1b\[2J"\n  error: no "x" here\n$`)
}

func TestAnIdlePollIsLeftToTheVerboseLog(t *testing.T) {
	var lines bytes.Buffer
	log := slog.New(slog.NewTextHandler(&lines, nil))
	tally := Start(Restructure, nil, false)
	tally.Observe(restructure.Event{Kind: restructure.SkippedDone, Count: 9})
	tally.Finish(log, true)
	matches(t, &lines, `^$`)
	tally.Observe(restructure.Event{Kind: restructure.FileRead, Count: 1})
	tally.Finish(log, true)
	matches(t, &lines, `files=1 .* already_done=9 `)
}

func TestOnlyNewsOfDamageCountsAsFound(t *testing.T) {
	for verdict, want := range map[cleaner.Verdict]bool{cleaner.FoundDamaged: true, cleaner.RowsMissing: true, cleaner.Damaged: false, cleaner.Changed: false} {
		tally := Start(Clean, nil, false)
		tally.Judged(verdict)
		if tally.FoundDamage() != want {
			t.Errorf("%q gives %v", verdict, !want)
		}
	}
}
