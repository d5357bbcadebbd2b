package restructure_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/jobtest"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

// putJSON puts a source file with a line for each record.
func (s *erasing) putJSON(topic string, records ...string) string {
	s.Index.Naming = &source.Naming{Formats: []string{"avro", "json"}}
	s.offset += len(records)
	return s.Put(fmt.Sprintf("%s/%[1]s+0+%010d.json", topic, s.offset-len(records)), []byte(strings.Join(records, "\n")+"\n"))
}

// keyed is a record with more fields in its value.
func keyed(project, user string, n int, more string) string {
	return fmt.Sprintf(`{"key":{"projectId":%q,"userId":%q},"value":{"n":%d%s}}`, project, user, n, more)
}

func at(second int) string { return fmt.Sprintf(`,"time":%d.0`, jobtest.Noon+second) }

// gives counts the rows that a reader of the tree gets.
func (s *erasing) gives(want int) {
	s.t.Helper()
	s.selects(tree.Selection{}, want)
}

func (s *erasing) selects(selection tree.Selection, want int) {
	s.t.Helper()
	from := s.tree()
	from.Log = s.Log
	survey, err := from.Survey(s.t.Context(), selection, tree.Listed)
	s.Must(err)
	defer survey.Close()
	got := 0
	for _, topic := range survey.Topics {
		for stretch, err := range topic.Stretches(s.t.Context()) {
			s.Must(err)
			s.Must(from.Records(s.t.Context(), stretch.Files, func(block *tree.Block) error {
				got += len(block.Records)
				return nil
			}))
		}
	}
	if got != want {
		s.t.Errorf("a reader gets %d rows; want %d", got, want)
	}
}

func (s *erasing) withSources(options restructure.EraseOptions) restructure.EraseOptions {
	options.Source, options.Inputs, options.Index = s.Source, s.Inputs, s.Index
	return options
}

func TestAnErasureTakesJustItsSelectionNowAndLater(t *testing.T) {
	for name, c := range map[string]struct {
		options restructure.EraseOptions
		// gone counts of each upload's eight rows, and timeless those that stay for want of a time.
		gone, timeless int
	}{
		"from a time":       {restructure.EraseOptions{Users: []string{leaver}, From: "2023-06-15T12:30"}, 2, 1},
		"between two":       {restructure.EraseOptions{Users: []string{leaver}, From: "2023-06-15T12:30", To: "2023-06-15T13:00"}, 1, 1},
		"in a project":      {restructure.EraseOptions{Users: []string{leaver}, Projects: []string{"other"}}, 1, 0},
		"in a topic":        {restructure.EraseOptions{Users: []string{leaver}, Topics: []string{"audio"}}, 1, 0},
		"a topic":           {restructure.EraseOptions{Topics: []string{"audio"}}, 2, 0},
		"a project's start": {restructure.EraseOptions{Projects: []string{"trial"}, To: "2023-06-15T12:30"}, 3, 1},
	} {
		for _, template := range []string{"", "${topic}/${filename}"} {
			t.Run(name+template, func(t *testing.T) {
				s := newErasing(t)
				s.useTemplate(template)
				upload := func() {
					s.putJSON("steps", keyed("trial", leaver, 0, at(0)), keyed("trial", leaver, 1, at(1800)), keyed("trial", leaver, 2, at(3600)),
						keyed("trial", leaver, 3, ""), keyed("other", leaver, 4, at(0)), keyed("trial", "ann", 5, at(1800)))
					s.putJSON("audio", keyed("trial", leaver, 6, at(0)), keyed("trial", "ann", 7, at(0)))
					s.Run()
				}
				upload()
				backup := s.Files(s.Out)
				receipt := s.erase(c.options)
				s.leaves(receipt)
				if receipt.Timeless != int64(c.timeless) {
					t.Errorf("the receipt counts %d rows without a time", receipt.Timeless)
				}
				s.gives(8 - c.gone)
				s.isContent()
				present := s.Files(s.Out)
				for name, content := range backup {
					if strings.HasSuffix(name, ".csv") {
						s.PutOutput(name, content)
					}
				}
				s.gives(8 - c.gone)
				for name := range backup {
					if content, stays := present[name]; stays {
						s.PutOutput(name, content)
					}
				}
				s.leaves(s.erase(s.withSources(c.options)))
				upload()
				s.Must(s.Job().Backfill(t.Context(), restructure.BackfillOptions{}))
				s.isContent()
				rows := 0
				for name, content := range s.Files(s.Out) {
					if strings.HasSuffix(name, ".csv") {
						rows += strings.Count(content, "\n") - 1
					}
				}
				if rows != 2*(8-c.gone) {
					t.Errorf("the files have %d rows; want %d", rows, 2*(8-c.gone))
				}
			})
		}
	}
}

func TestRowsWithoutTheirIDOrTimeAreErasedByTheirFileOrNamed(t *testing.T) {
	s := newErasing(t)
	s.ExcludeFields = []string{"key"}
	s.upload(leaver, leaver, "ann")
	s.Run()
	from := restructure.EraseOptions{From: "2023-06-15T12:00:01"}
	s.leaves(s.erase(from))
	s.gives(2)

	s = newErasing(t)
	s.ExcludeFields = []string{"value.time"}
	s.upload(leaver, leaver, "ann")
	s.Run()
	s.leaves(s.erase(from), leaversHour+".csv")
	s.leaves(s.erase(restructure.EraseOptions{From: "2023-06-15T12:00"}))
	s.Has(jobtest.Hour + ".csv")
}

func TestARowIsErasedWhereverItNamesTheUser(t *testing.T) {
	for _, f := range []format.Format{format.CSV{}, format.JSON{}, format.Parquet{}} {
		s := newErasing(t)
		s.Format = f
		upload := func() {
			s.putJSON("visits",
				fmt.Sprintf(`{"key":"visit-1","value":{"userId":%q}}`, leaver), `{"key":"visit-1","value":{"userId":"ann"}}`,
				fmt.Sprintf(`{"before":{"userId":%q},"after":{"userId":%[1]q}}`, leaver), `{"before":null,"after":{"userId":"ann"}}`,
				keyed("trial", leaver, 0, `,"friends":[{"userId":"ann"}]`))
			s.Run()
		}
		upload()
		s.leaves(s.erase(s.withSources(restructure.EraseOptions{})))
		s.hasNoTrace(s.In, leaver)
		upload()
		s.hasNoTrace(s.Out, leaver)
		s.gives(4)
		s.isContent()
	}
}

func TestARowThatAlsoNamesSomeoneElseIsNamedAndKept(t *testing.T) {
	s := newErasing(t)
	input := s.putJSON("steps", keyed("trial", "ann", 0, at(0)+fmt.Sprintf(`,"friends":[{"userId":%q}]`, leaver)))
	s.Run()
	s.leaves(s.erase(s.withSources(restructure.EraseOptions{})), filepath.ToSlash(input), jobtest.Hour+".csv")
	s.gives(1)
}

func TestAnIDGoesFromSchemasAndColumnsWhereAJSONKeyHasPutIt(t *testing.T) {
	for _, f := range []format.Format{format.CSV{}, format.JSON{}, format.Parquet{}, format.Avro{}} {
		s := newErasing(t)
		s.Format = f
		s.useTemplate("${topic}/${filename}")
		s.putJSON("steps", keyed("trial", leaver, 0, at(0)+fmt.Sprintf(`,"scores":{%q:{"a":1}}`, leaver)), keyed("trial", "ann", 1, at(0)))
		s.Run()
		s.eraseLeaver(1)
		s.gives(1)
		s.isContent()
	}
}

func TestOthersGetNoRowTwiceFromSourcesThatOverlapped(t *testing.T) {
	for _, convertsFirst := range []bool{true, false} {
		s := newErasing(t)
		s.upload(leaver, leaver, leaver, "ann", "ann")
		s.offset = 3
		s.upload("ann", "ann", leaver, "ann")
		if convertsFirst {
			s.Run()
		}
		s.leaves(s.erase(s.withSources(restructure.EraseOptions{})))
		s.Run()
		s.Holds(jobtest.Hour+".csv", 3, 4, 6)
		s.isContent()
	}
}

func TestSourcesThatNoRunReadsAreSearchedForTheID(t *testing.T) {
	s := newErasing(t)
	name := s.upload("ann", leaver)
	s.Must(os.Chmod(name, 0o640))
	s.Put("steps/notes.txt", []byte("nobody"))
	unread := s.Put("steps/steps+0+0000000009.json", []byte(keyed("trial", leaver, 9, "")))
	s.leaves(s.erase(s.withSources(restructure.EraseOptions{})), filepath.ToSlash(unread))
	if info, err := os.Stat(name); err != nil || info.Mode().Perm() != 0o640 && filepath.Separator == '/' {
		t.Errorf("the rewritten file is %v, %v", info, err)
	}
}

func TestAnIDThatMatchesNothingIsRefusedAndBansNobody(t *testing.T) {
	s := newErasing(t)
	s.upload("P017", "other/bob", "cy ")
	s.Run()
	before := s.Files(s.Out)
	for want, options := range map[string]restructure.EraseOptions{
		`"P018" (did you mean "P017"?)`:      {Users: []string{"P017", "P018"}},
		`"bob" (not with those other flags)`: {Users: []string{"bob"}, Projects: []string{"trial"}},
	} {
		options.Tree, options.Log = s.tree(), s.Log
		if _, err := restructure.Erase(t.Context(), options); !errors.As(err, new(tree.UsageError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %s", err, want)
		}
	}
	if len(s.Files(s.Out)) != len(before) {
		t.Error("the tree was changed")
	}
	for _, typed := range []string{"cy ", "P017\r\n"} {
		s.leaves(s.erase(restructure.EraseOptions{Users: []string{typed}}))
	}
	s.gives(1)
}

func TestRetentionGoesByTheLaterTimeAndKeepsAWrongClock(t *testing.T) {
	const days = 24 * time.Hour
	ago := func(field string, age time.Duration) string {
		return fmt.Sprintf(`,%q:%d.0`, field, time.Now().Add(-age).Unix())
	}
	records := []string{
		keyed("trial", "ann", 0, ago("time", 100*days)+ago("timeReceived", 99*days)),
		keyed("trial", "ann", 1, ago("time", 100*days)+ago("timeReceived", days)),
		keyed("trial", "ann", 2, ago("time", 80*days)), keyed("trial", "ann", 3, `,"time":5.0`), keyed("trial", "ann", 4, ""),
		keyed("trial", "ann", 5, `,"time":5.0`+ago("timeReceived", 99*days)),
	}
	s := newErasing(t)
	s.putJSON("audio", records...)
	s.putJSON("steps", records[0])
	s.Run()
	for _, want := range []int{2, 0} {
		receipt, err := restructure.Expire(t.Context(), restructure.EraseOptions{Tree: s.tree(), Log: s.Log}, map[string]time.Duration{"audio": 90 * days}, tree.ListedIfNeeded)
		s.Must(err)
		if len(receipt.Files) != want || receipt.Timeless != 2 || slices.ContainsFunc(receipt.Files, func(f restructure.ErasedFile) bool { return f.Rows != 1 }) {
			t.Errorf("the receipt is %+v", receipt)
		}
	}
	s.gives(5)
	s.isContent()

	fresh := newErasing(t)
	fresh.Retention = 90 * days
	fresh.putJSON("audio", records...)
	fresh.Run()
	if expired, ageless := fresh.Count(restructure.RowsExpired), fresh.Count(restructure.RowsAgeless); expired != 2 || ageless != 2 {
		t.Errorf("a run counts %d expired rows, and %d without an age", expired, ageless)
	}
	fresh.gives(4)
}

func TestErasingAgainMendsAnOutputThatABackupHasBroughtBack(t *testing.T) {
	s := newErasing(t)
	s.upload(leaver, leaver, "ann")
	s.Run()
	backup := s.Files(s.Out)[leaversHour+".csv"]
	from := restructure.EraseOptions{From: "2023-06-15T12:00:01"}
	s.leaves(s.erase(from))
	s.PutOutput(leaversHour+".csv", backup)
	s.leaves(s.erase(from))
	if faults := s.audit(restructure.Audit); len(faults) > 0 {
		t.Errorf("the audit finds %q", faults)
	}
}

func TestEntriesSaveOpeningTheOutputsThatMentionOthers(t *testing.T) {
	s := newErasing(t)
	s.putJSON("steps", keyed("trial", leaver, 0, at(0)), keyed("trial", "ann", 1, at(0)+`,"friend":{"userId":"bob"}`))
	s.Run()
	s.Job() // which starts the count of opens anew
	options := restructure.EraseOptions{Tree: s.tree(), Users: []string{leaver}, Log: s.Log}
	options.Tree.Target = s.Target
	_, err := restructure.Erase(t.Context(), options)
	s.Must(err)
	if opens := s.Opens(); opens[jobtest.Hour+".csv"] > 0 || opens[leaversHour+".csv"] == 0 {
		t.Errorf("it opened %v", opens)
	}
}
