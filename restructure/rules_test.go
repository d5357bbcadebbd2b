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

	"github.com/radaroutputrestructure/radar-output-restructure/cleaner"
	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/jobtest"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

func studyOfJSON(t *testing.T) *jobtest.Study {
	s := jobtest.New(t)
	s.Index.Naming = &source.Naming{Formats: []string{"json"}}
	return s
}

// annsLine is a record of JSON at noon, with some more members.
func annsLine(more string) string {
	return fmt.Sprintf(`{"projectId":"trial","userId":"ann","time":%d%s}`+"\n", jobtest.Noon, more)
}

func leftByCleaner(t *testing.T, s *jobtest.Study) (left []string) {
	t.Helper()
	s.Must(cleaner.Clean(t.Context(), s.Job(), cleaner.Options{Age: time.Hour, TrustsNewTree: true, Log: s.Log}))
	for name := range s.Files(s.In) {
		left = append(left, name)
	}
	slices.Sort(left)
	return left
}

func TestRowsOfTheFirstRulesAreHeldWhereTheyAre(t *testing.T) {
	for _, keepsState := range []bool{true, false} {
		s := studyOfJSON(t)
		names := []string{
			s.Put("steps+0+0.json", []byte(`{"userId":"Zoë","time":1686830400}`+"\n"+`{"userId":"ann","time":1686830400000}`)),
			s.Put("steps+0+2.json", []byte(`{"key":{"sourceId":"s"},"value":{"userId":"bob","time":1686834000}}`+"\n"+`"{\"userId\":\"cy\"}"`)),
			s.Put("steps+0+4.json", []byte(annsLine(`,"note":"=1"`)+annsLine(`,"note":"'=2"`))),
			s.Put("steps+0+6.json", []byte(`{"time":1686830400}`)),
			s.Put("steps+0+7.json", []byte(annsLine(""))),
		}
		s.Template, s.Format = firstRules(), format.CSV{KeepFormulas: true}
		s.Run()
		if !keepsState {
			s.Must(os.RemoveAll(filepath.Join(s.Out, ".restructure")))
		}
		written := map[string]string{}
		for _, name := range s.Outputs() {
			written[name] = s.Stored(name)
		}

		s.Template, s.Format = nil, format.CSV{}
		s.Put("steps+0+6.keys.json", []byte(`"dee"`))
		if faults := s.Faults(); len(faults) > 0 {
			t.Errorf("with state %t, verify finds %+v", keepsState, faults)
		}
		s.Run()
		for _, name := range names {
			s.Must(os.Chtimes(name, time.Time{}, time.Now().AddDate(0, 0, -9)))
		}
		s.Put("steps+0+7.keys.json", []byte(`"ann"`))
		s.Run()
		for _, name := range s.Outputs() {
			if s.Stored(name) != written[name] {
				t.Errorf("with state %t, %s has become %q", keepsState, name, s.Stored(name))
			}
		}
		moved := mustCopy(t, s, copyOf(t, s, format.CSV{})).Outputs()
		for _, name := range []string{"Zoë/steps/20230615_1200", "ann/steps/20230615_1200", "bob/steps/20230615_1300", "cy/steps/unknown-time"} {
			if !slices.Contains(moved, "unknown-project/"+name+".csv") {
				t.Errorf("with state %t, a copy has %q", keepsState, moved)
			}
		}
		// The values that were written without their keys stay, and so does the newest file.
		if left := leftByCleaner(t, s); !slices.Equal(left, []string{"steps+0+6.json", "steps+0+6.keys.json", "steps+0+7.json", "steps+0+7.keys.json"}) {
			t.Errorf("with state %t, the cleaner leaves %q", keepsState, left)
		}
	}
}

func TestAFileStaysInTheTopicThatHasItsRows(t *testing.T) {
	s := jobtest.New(t)
	s.Put("steps-2-100-20230615.avro", jobtest.Numbered(1))
	pattern, _ := source.ParsePattern(`(?P<topic>steps-2)`)
	s.Index.Naming = &source.Naming{Pattern: pattern}
	s.Run()

	s.Index.Naming = nil
	s.Put("steps-2-101-20230615.avro", jobtest.Numbered(2))
	s.Run()
	s.Holds("trial/ann/steps-2/20230615_1200.csv", 1)
	s.Holds(jobtest.Hour+".csv", 2)
}

func TestFieldsThatComeAndGoShareAFile(t *testing.T) {
	s := studyOfJSON(t)
	s.Put("steps+0+0.json", []byte(annsLine(`,"a":1`)+annsLine(`,"b":""`)))
	s.Run()
	s.Put("steps+0+2.json", []byte(annsLine(`,"@c":"=1","a":null`)))
	s.Put("steps+0+3.json", []byte(annsLine("")))
	s.Run()
	s.Has(jobtest.Hour + ".csv")
	const ann = "trial,ann,1686830400,"
	s.Reads(jobtest.Hour+".csv", "projectId,userId,time,a,b,'@c", ann+"1,,", ann+`,"",`, ann+",,'=1", ann+",,")
	if left := leftByCleaner(t, s); len(left) != 1 {
		t.Errorf("the cleaner leaves %q", left)
	}
}

func TestNamesThatAlwaysDifferMakeNoEndlessHeader(t *testing.T) {
	s := studyOfJSON(t)
	for file := range 3 {
		var lines strings.Builder
		for n := range 30 {
			lines.WriteString(annsLine(fmt.Sprintf(`,"%d-%d":[%s0]`, file, n, strings.Repeat("0,", 49))))
		}
		s.Put(fmt.Sprintf("steps+0+%d.json", 30*file), []byte(lines.String()))
		if file > 0 {
			s.Run()
		}
	}
	s.Has(jobtest.Hour+".csv", jobtest.Hour+"_1.csv", jobtest.Hour+"_2.csv")
	if faults := s.Faults(); len(faults) > 0 {
		t.Errorf("verify finds %+v", faults)
	}
}

func TestAnErasureFindsRowsThatTheFirstRulesGaveToNobody(t *testing.T) {
	s := newErasing(t)
	s.Index.Naming = &source.Naming{Formats: []string{"json"}}
	s.Put("quoted+0+0.json", []byte(`"{\"userId\":\"`+leaver+`\"}"`+"\n"+`"{\"userId\":\"ann\"}"`))
	s.Put("keyed+0+0.json", []byte(`{"key":{"sourceId":"s"},"value":{"userId":"`+leaver+`"}}`))
	s.Template = firstRules()
	s.Run()

	s.Template = nil
	_, err := restructure.Erase(t.Context(), restructure.EraseOptions{Tree: s.tree(), Users: []string{leaver}, Log: s.Log})
	s.Must(err)
	const left = "unknown-project/unknown-user/quoted/unknown-time.csv"
	s.Has(left)
	s.Reads(left, "value", `"{""userId"":""ann""}"`)
}

func TestRowsThatTheFirstRulesMisdatedAreNotErasedByTime(t *testing.T) {
	s := newErasing(t)
	s.Index.Naming = &source.Naming{Formats: []string{"json"}}
	s.Put("steps+0+0.json", fmt.Appendf(nil, `{"userId":%q,"time":%d000.5}`, leaver, jobtest.Noon))
	s.Template = firstRules()
	s.Run()
	before := s.Outputs()

	s.Template = nil
	options := restructure.EraseOptions{Tree: s.tree(), Users: []string{leaver}, From: "2024-01-01", Log: s.Log}
	if _, err := restructure.Erase(t.Context(), options); !strings.Contains(fmt.Sprint(err), "filed after 2199") {
		t.Errorf("an erasure by time in %v gives %v", before, err)
	}
	s.Has(before...)
	options.From = ""
	_, err := restructure.Erase(t.Context(), options)
	s.Must(err)
	s.Has()
}

func TestNoSelectionByTimeMissesRowsThatTheFirstRulesMisdated(t *testing.T) {
	for _, perSecond := range []string{"000", "000000"} {
		for _, keepsState := range []bool{true, false} {
			s := newErasing(t)
			s.putJSON("steps", keyed("trial", leaver, 0, at(0)), keyed("trial", "ann", 1, fmt.Sprintf(`,"time":%d%s.5`, jobtest.Noon, perSecond)))
			s.Template = firstRules()
			s.Run()
			listings := []tree.Listing{tree.Listed, tree.Unlisted}
			if !keepsState {
				s.Must(os.RemoveAll(filepath.Join(s.Out, ".restructure")))
				listings = listings[:1]
			}
			const day = "2023-06-15"
			for _, listing := range listings {
				for _, selection := range []tree.Selection{{Day: day}, {From: "2024-01-01"}, {Periods: map[string]tree.Period{"ann": {To: "2024-01-01"}}}} {
					_, err := s.tree().Survey(t.Context(), selection, listing)
					if !strings.Contains(fmt.Sprint(err), "filed after 2199") || !errors.As(err, new(tree.UsageError)) {
						t.Errorf("with state %t, %+v of %v gives %v", keepsState, selection, s.Outputs(), err)
					}
				}
			}
			s.gives(2)
			s.selects(tree.Selection{Day: day, Users: []string{leaver}}, 1)
			(&erasing{Study: mustCopy(t, s.Study, copyOf(t, s.Study, format.CSV{})), t: t}).selects(tree.Selection{Day: day}, 2)
		}
	}
}

func TestACopyMendsAMisdatedFileWhoseRowsDoNotGiveTheirTime(t *testing.T) {
	s := newErasing(t)
	s.PutOutput("trial/ann/steps/+554230713_0000.csv", "key.userId,value.time\nann,1.6868304E12\n") // which is text without a schema
	s.PutOutput("trial/bob/steps/+534554970614_0000.csv", "key.userId,value.n\nbob,1\n")
	mended := &erasing{Study: mustCopy(t, s.Study, copyOf(t, s.Study, format.CSV{})), t: t}
	mended.Has("trial/ann/steps/20230615_1200.csv", "trial/bob/steps/20230615_1200.csv")
	mended.selects(tree.Selection{Day: "2023-06-15"}, 2)
}

func TestATimeThatIsMeantToBeFarAheadHoldsUpNoSelection(t *testing.T) {
	s := newErasing(t)
	s.putJSON("steps", keyed("trial", "ann", 0, at(0)), keyed("trial", "ann", 1, `,"time":9.0e12`))
	s.Run()
	s.selects(tree.Selection{Day: "2023-06-15"}, 1)
}

func TestRetentionNamesTheFilesThatTheFirstRulesMisdated(t *testing.T) {
	s := newErasing(t)
	s.putJSON("steps", keyed("trial", "ann", 0, at(0)), keyed("trial", "ann", 1, fmt.Sprintf(`,"time":%d000.5`, jobtest.Noon)))
	s.Template = firstRules()
	s.Run()
	receipt, err := restructure.Expire(t.Context(), restructure.EraseOptions{Tree: s.tree(), Log: s.Log}, map[string]time.Duration{"steps": time.Hour}, tree.Unlisted)
	s.Must(err)
	s.gives(1)
	s.leaves(receipt, s.Outputs()...)
}

func firstRules() *route.Template {
	current, _ := route.New(route.Options{})
	description := current.Describe()
	description.Rules = route.FirstRules
	first, _ := current.Restore(description, ".csv")
	return first
}
