package route_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/avrotest"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
)

func templateToMatch(t *testing.T, text string, properties map[string]string) *route.Template {
	t.Helper()
	template, err := route.New(route.Options{Format: text, Properties: properties, Extension: ".csv"})
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func TestAMatchNeverContradictsTheRecordThatMadeThePath(t *testing.T) {
	formats := []string{
		"", "${topic}/${projectId}_${userId}/${filename}", "${topic}/${userId}_${filename}", "${topic}/${userId}${filename}",
		"${topic}/${time:YYYY/mm/DD}/${key:userId}/${filename}", "${projectId}/${topic}/${userId}${attempt}${extension}",
		"${topic}/${time:yyyy}/${time:MM}/${time:dd}/${userId}/x${attempt}${extension}", "${topic}/${userId}${time:yyyyMMdd}/${filename}",
	}
	bins := []string{
		"", "yyyyMMdd", "yyyy/MM/dd/HHmm", "YYYYMMdd_HH", "YYYYmmDD", "yyyyMd", "y-M-d_H", "yyMMdd", "yyyy-DDD", "YYYY-'W'ww",
		"dd MMM yyyy, EEEE h a", "uuuu_QQQ", "MMMM-yyyy", "HH", "yyyyMMddHHmmssSSS", "yyyyD",
	}
	schema, _ := avro.ParseSchema([]byte(avrotest.NumberedSchema))
	matchers := map[*route.Template]*route.Matcher{}
	for _, text := range formats {
		for _, bin := range bins {
			template := templateToMatch(t, text, map[string]string{"timeBinFormat": bin})
			matchers[template] = template.NewMatcher("a.b-c", []string{".csv", ".csv.gz"})
		}
	}
	avrotest.Check(t, func(r *rapid.T) {
		ids := rapid.SampledFrom([]string{"u", "u1", "a_1", "a-b_c", "2024", "Zo ë", "张伟"})
		project, user := ids.Draw(r, "project"), ids.Draw(r, "user")
		// Half of the times are around a new year, where the week-based year differs.
		days := rapid.OneOf(rapid.IntRange(-8, 8), rapid.IntRange(0, 365)).Draw(r, "day")
		at := time.Date(rapid.IntRange(1969, 2030).Draw(r, "year"), 1, days, 0, 0, rapid.IntRange(0, 86399).Draw(r, "second"), 0, time.UTC)
		record := avrotest.Encode(avrotest.NumberedSchema, avrotest.Numbered(project, user, float64(at.Unix()), 0))[0]
		attempt := rapid.IntRange(0, 2).Draw(r, "attempt")
		for template, matcher := range matchers {
			place, err := template.NewRouter("a.b-c", schema).Route(t.Context(), record)
			if err != nil {
				r.Fatal(err)
			}
			path := place.Path(attempt)
			m, ok := matcher.Match(path)
			folder := matcher.Folder(project, user)
			if !ok || !m.Span.Holds(at) || m.Timeless || path[:len(folder)] != folder ||
				m.ProjectID != "" && m.ProjectID != route.CleanID(project) || m.UserID != "" && m.UserID != route.CleanID(user) {
				r.Fatalf("%s: %s in %q gives %+v, %v", template, path, folder, m, ok)
			}
		}
	})
}

func TestAPathGivesTheNarrowestSpanThatItProves(t *testing.T) {
	for _, c := range []struct {
		format, bin, path, from string
		length                  time.Duration
	}{
		{"", "", "p/u/t/20240301_1300_2.csv.gz", "2024-03-01 13:00", time.Hour},
		{"", "yyyyMMdd", "p/u/t/20240229.csv", "2024-02-29 00:00", 24 * time.Hour},
		{"", "YYYYMMdd_HHmm", "p/u/t/20240301_1305.csv", "2024-03-01 13:05", time.Minute},
		{"${topic}/${time:YYYY/mm/DD}/${filename}", "", "t/20240761/20240301_1300.csv", "2024-03-01 13:07", time.Minute},
		{"${topic}/${time:yyyy}/${time:MMM}/x${attempt}${extension}", "", "t/2024/Feb/x.csv", "2024-02-01 00:00", 29 * 24 * time.Hour},
	} {
		m, ok := templateToMatch(t, c.format, map[string]string{"timeBinFormat": c.bin}).NewMatcher("", []string{".csv", ".csv.gz"}).Match(c.path)
		if !ok || m.Topic != "t" || m.Span.From.Format("2006-01-02 15:04") != c.from || m.Span.Until.Sub(m.Span.From) != c.length {
			t.Errorf("%s gives %+v, %v", c.path, m, ok)
		}
	}
}

func TestOnlyPathsOfTheTemplateMatch(t *testing.T) {
	matcher := templateToMatch(t, "", nil).NewMatcher("t", []string{".csv"})
	for path, want := range map[string]bool{
		"p/u/t/unknown-time_1.csv": true, "p/u/t/unknown_date.csv": true, "p/u/t/+506340525_1300.csv": true,
		"p/u/t/20240301_1300.csv.corrupted": false, "p/u/t/20241301_1300.csv": false, "p/u/t/20230229_1300.csv": false,
		"p/u/t/20240301_1300 (copy).csv": false, "p/u/tt/20240301_1300.csv": false, "old/p/u/t/20240301_1300.csv": false,
	} {
		if _, ok := matcher.Match(path); ok != want {
			t.Errorf("%s matches: %v", path, ok)
		}
	}
	if got := matcher.Folder("My Project", "a.b"); got != "MyProject/ab/t/" {
		t.Errorf("the folder is %q", got)
	}
}

func TestARowHasTheTimeByWhichItWasRouted(t *testing.T) {
	hour := route.Span{From: time.Unix(3600, 0), Until: time.Unix(7200, 0)}
	for _, c := range []struct {
		cells       []string
		field, unit string
		want        time.Duration
	}{
		{cells: []string{"value.timeReceived", "3700.0", "value.TIME", "3600.1"}, want: 3600100 * time.Millisecond},
		{cells: []string{"value.time", "3601", "value.timeCompleted", "3700.0"}, want: 3700 * time.Second},
		{cells: []string{"value.time", "NaN", "key.start", "3600001"}, want: 3600001 * time.Millisecond},
		{cells: []string{"value.time", "1.0", "value.dateTime", "1970-01-01T01:30"}, want: 90 * time.Minute},
		{cells: []string{"userId", "u", "time", "3.7E3"}, want: 3700 * time.Second},
		{cells: []string{"value.time", "3600.0", "value.at", "3700000001"}, field: "value.at", unit: "us", want: 3700000001 * time.Microsecond},
		{cells: []string{"value.at", "1970-01-01 03:30:00+02:00"}, field: "value.at", want: 90 * time.Minute},
	} {
		var cells []format.Cell
		for i := 0; i < len(c.cells); i += 2 {
			cells = append(cells, format.Cell{Name: c.cells[i], Text: []byte(c.cells[i+1])})
		}
		got, ok := templateToMatch(t, "", map[string]string{"timeField": c.field, "timeUnit": c.unit}).RowTime(cells, hour)
		if !ok || got != c.want.Milliseconds() {
			t.Errorf("%q gives %v, %v", c.cells, got, ok)
		}
	}
}
