package restructure_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/avrotest"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/jobtest"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
)

func TestLaterRunsAppend(t *testing.T) {
	jobtest.InEveryEncoding(t, func(_ *testing.T, s *jobtest.Study, hour string) {
		for n := range 3 {
			s.Steps(2*n, 2*n, 2*n+1)
			s.Run()
		}
		s.Has(hour)
		s.Holds(hour, 0, 1, 2, 3, 4, 5)
	})
}

func TestReconcilingCountsEqualRows(t *testing.T) {
	jobtest.InEveryEncoding(t, func(_ *testing.T, s *jobtest.Study, hour string) {
		s.Steps(0, 1, 2, 2)
		s.Run()
		s.Steps(0, 2, 3, 2, 1, 2)
		s.Run()
		s.Holds(hour, 1, 2, 2, 3, 2)
	})
}

func TestATreeThatLostItsStateGetsNoRowTwice(t *testing.T) {
	jobtest.InEveryEncoding(t, func(_ *testing.T, s *jobtest.Study, hour string) {
		s.Steps(0, 1, 2)
		s.Run()
		s.Must(os.RemoveAll(filepath.Join(s.Out, ".restructure")))
		s.Steps(2, 3)
		s.Run()
		s.Holds(hour, 1, 2, 3)
	})
}

func TestDeduplicationKeepsTheLastOfEqualRowsAcrossRuns(t *testing.T) {
	jobtest.InEveryEncoding(t, func(_ *testing.T, s *jobtest.Study, hour string) {
		s.Deduplication.Enable = true
		s.Steps(0, 1, 2, 1, 3)
		s.Run()
		s.Holds(hour, 2, 1, 3)
		s.Steps(4, 2, 4)
		s.Run()
		s.Steps(0, 1, 2, 1, 3) // touched
		s.Run()
		s.Holds(hour, 1, 3, 2, 4)
	})
}

func TestDeduplicationComparesTheFieldsThatAreChosen(t *testing.T) {
	for _, chosen := range []format.Deduplication{
		{Enable: true, DistinctFields: []string{"key.sourceId", "value.time"}},
		{Enable: true, DistinctFields: []string{"value.absent"}, IgnoreFields: []string{"value.n"}},
	} {
		jobtest.InEveryEncoding(t, func(_ *testing.T, s *jobtest.Study, hour string) {
			s.Deduplication = chosen
			for n, second := range []float64{0, 1, 0} {
				s.Put(jobtest.Name("steps", n), avrotest.File{Schema: avrotest.NumberedSchema}.Bytes(avrotest.Numbered("trial", "ann", jobtest.Noon+second, n)))
				s.Run()
			}
			s.Holds(hour, 1, 2)
		})
	}
}

func TestDeduplicationChangesNoValue(t *testing.T) {
	s := jobtest.New(t)
	s.Deduplication.Enable = true
	for n, text := range []string{`C:\new\`, "a\r\nb", " 1.50 ", `C:\new\`} {
		put(s, n, `"string"`, text)
		s.Run()
	}
	s.Reads(nowhere+".csv", "value", "\"a\r\nb\"", " 1.50 ", `C:\new\`)
}

func TestExcludedFieldsAreLeftOutButStillChooseThePlace(t *testing.T) {
	jobtest.InEveryEncoding(t, func(t *testing.T, s *jobtest.Study, hour string) {
		s.ExcludeFields = []string{"key.userId", "value.time"}
		s.Steps(0, 1, 2)
		s.Run()
		s.Steps(0, 1, 2, 3)
		s.Run()
		s.Holds(hour, 1, 2, 3)
		if text := s.Text(hour); !strings.Contains(text, "sourceId") || strings.Contains(text, "userId") {
			t.Errorf("got %q", text)
		}
	})
}

func TestACorruptOutputIsSetAsideAndRebuiltFromAllSources(t *testing.T) {
	jobtest.InEveryEncoding(t, func(t *testing.T, s *jobtest.Study, hour string) {
		s.Steps(0, 0, 3600)
		s.Run()
		for n, aside := range []string{".corrupted", ".corrupted-0"} {
			whole := s.Stored(hour)
			cut := whole[:len(whole)-8]
			s.PutOutput(hour, cut)
			s.Steps(2+n, 1+n)
			s.Run()
			if s.Count(restructure.OutputSetAside) != 1 || s.Stored(hour+aside) != cut {
				t.Errorf("%d outputs were set aside", s.Count(restructure.OutputSetAside))
			}
		}
		// What can be read of a cut file stays in front.
		want, salvaged := map[string][]int{".csv": {1, 2, 0}, ".json": {1, 2, 0}, ".csv.gz": {0, 1, 2}, ".json.gz": {0, 1, 2}}[hour[len(jobtest.Hour):]]
		if !salvaged {
			want = []int{2, 0, 1}
		}
		s.Holds(hour, want...)
		s.Holds(strings.Replace(hour, "1200", "1300", 1), 3600)
	})
}

func TestAnEmptiedOutputIsRebuiltFromAllSources(t *testing.T) {
	s := jobtest.New(t)
	s.Steps(0, 1)
	s.Run()
	s.PutOutput(hourCSV, "")
	s.Steps(1, 2)
	s.Run()
	s.Has(hourCSV)
	s.Holds(hourCSV, 2, 1)
}

func TestTheOriginalsRowsAreRecognisedAndItsFilesContinued(t *testing.T) {
	t.Run("CSV in another order and notation", func(t *testing.T) {
		s := jobtest.New(t)
		header, old := "value.n,value.time,key.projectId,key.userId,key.sourceId", "1,1686830401.000,trial,ann,phone"
		s.PutOutput(hourCSV, header+"\n"+old+"\n")
		s.Steps(0, 1, 2)
		s.Run()
		s.Reads(hourCSV, header, old, "2,1.686830402E9,trial,ann,phone")
	})
	t.Run("JSON whose last line is open", func(t *testing.T) {
		s := jobtest.New(t)
		s.Format = format.JSON{}
		row := `{"key":{"projectId":"trial","userId":"ann","sourceId":"phone"},"value":{"time":1.68683040%dE9,"n":%[1]d}}`
		s.PutOutput(jobtest.Hour+".json", fmt.Sprintf(row, 1))
		s.Steps(0, 1, 2)
		s.Run()
		s.Reads(jobtest.Hour+".json", fmt.Sprintf(row, 1), fmt.Sprintf(row, 2))
	})
}

func TestFilesOfOtherProgramsAreLeftAlone(t *testing.T) {
	s := jobtest.New(t)
	others := map[string]string{hourCSV + ".bak": "a", jobtest.Hour + "_notes.csv": "b", "trial/ann/steps/schema-steps.json": "c", "README": "d"}
	for name, content := range others {
		s.PutOutput(name, content)
	}
	s.Steps(0, 1)
	s.Run()
	s.Holds(hourCSV, 1)
	for name, content := range others {
		if s.Stored(name) != content {
			t.Errorf("%s was changed", name)
		}
	}
}

func TestADryRunCountsWhatARunWouldAddAndChangesNothing(t *testing.T) {
	s := jobtest.New(t)
	s.Steps(0, 1, 2)
	s.Run()
	s.Steps(0, 1, 2, 3)
	s.Steps(3, 3600)
	before := s.Files(s.Out)
	s.DryRun = true
	s.Run()
	if s.Count(restructure.OutputWritten) != 2 || !maps.Equal(before, s.Files(s.Out)) {
		t.Errorf("it would add %d rows, and the tree has %q", s.Count(restructure.OutputWritten), s.Outputs())
	}
}

func TestRowsUnderTheOriginalsFormerNameForNoTimeAreHeld(t *testing.T) {
	const folder, header = "unknown-project/unknown-user/notes/", "value\n"
	s := jobtest.New(t)
	s.PutOutput(folder+"unknown_date.csv", header+"old\n")
	s.Put(jobtest.Name("notes", 0), avrotest.File{Schema: `"string"`}.Bytes("old", "new"))
	s.Run()
	s.Reads(folder+"unknown_date.csv", "value", "old")
	s.Reads(folder+"unknown-time.csv", "value", "new")
	if faults := s.Faults(); len(faults) > 0 {
		t.Errorf("verify finds %v", faults)
	}
}

func TestAnOutputThatSeveralBatchesWriteIsNewToThePassOnce(t *testing.T) {
	s := jobtest.New(t)
	s.Steps(0, 1)
	s.Run()
	s.Steps(1, 2)
	s.Steps(2, 3, 3600)
	s.BatchRecords = 1
	for _, s.DryRun = range []bool{true, false} {
		var again []bool
		s.Observe = func(event restructure.Event) {
			if event.Kind == restructure.OutputWritten {
				again = append(again, event.Again)
			}
		}
		s.Run()
		if want := []bool{false, true, false}; !slices.Equal(again, want) {
			t.Errorf("dry run %t: got %v", s.DryRun, again)
		}
	}
}
