package route_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/avrotest"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
)

func cellsOf(t *testing.T, schema string, record []byte) []format.Cell {
	t.Helper()
	parsed, err := avro.ParseSchema([]byte(schema))
	if err != nil {
		t.Fatal(err)
	}
	encoder, _ := format.CSV{}.NewEncoder(parsed, nil)
	var d avro.Decoder
	d.Reset(record)
	row, layout := encoder.Encode(nil, &d)
	return layout.Cells(nil, row)
}

func TestColumnsNamedKeyAndValueMakeNoEnvelope(t *testing.T) {
	template := csvTemplate(t, route.Options{Format: "${userId}/${topic}/${filename}"})
	for _, c := range []struct {
		record     fields
		user, hour string
	}{
		{fields{"userId", "u", "time", afternoon, "key", "theme", "value", "dark"}, "u", "20200128_1300"},
		{fields{"userId", "u", "time", afternoon, "key", "theme", "value", fields{"userId", "other"}}, "u", "20200128_1300"},
		{fields{"userId", "u", "value", fields{"time", afternoon}}, "u", "20200128_1300"},
		{fields{"time", afternoon, "key", "theme", "value", optional{1}}, "unknown-user", "20200128_1300"},
		{fields{"time", afternoon, "key", "u", "value", fields{"x", 1}}, "u", "unknown-time"},
		{fields{"userId", "other", "key", fields{"userId", "u"}, "value", 1}, "u", "unknown-time"},
		{fields{"userId", "other", "value", fields{"userId", "u"}}, "u", "unknown-time"},
	} {
		if got, want := placeOf(t, template, c.record).Path(0), c.user+"/a.topic/"+c.hour+".csv"; got != want {
			t.Errorf("%v: got %s, want %s", c.record, got, want)
		}
		schema, record := sample("R", c.record)
		if _, user := template.RowIDs(cellsOf(t, schema, record)); user != strings.TrimPrefix(c.user, "unknown-user") {
			t.Errorf("%v: its cells give the user %q", c.record, user)
		}
	}
}

func TestALogicalTypeGivesTheUnitOfTheTimeField(t *testing.T) {
	midnight := time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	template := csvTemplate(t, route.Options{Properties: map[string]string{"timeField": "value.at", "timeUnit": "s"}})
	for logical, value := range map[string]int64{
		"date": 19783, "timestamp-millis": midnight.UnixMilli(), "local-timestamp-micros": midnight.UnixMicro(), "timestamp-nanos": midnight.UnixNano(),
	} {
		schema := `{"type":"record","name":"R","fields":[{"name":"at","type":["null",{"type":"long","logicalType":"` + logical + `"}]}]}`
		record := slices.Concat(avrotest.Long(1), avrotest.Long(value))
		if millis, ok := routerOf(t, template, "t", schema).Time(record); millis != midnight.UnixMilli() || !ok {
			t.Errorf("%s gives %d, %v", logical, millis, ok)
		}
		for _, span := range []route.Span{{From: midnight, Until: midnight.Add(time.Hour)}, route.Always()} {
			if at, ok := template.RowTime(cellsOf(t, schema, record), span); at != midnight.UnixMilli() || !ok {
				t.Errorf("a row with a %s gives %v, %v", logical, at, ok)
			}
		}
	}
}

func TestOnlyInJSONMayTheTimeBeALong(t *testing.T) {
	template := csvTemplate(t, route.Options{})
	for name, want := range map[string]bool{"R": false, avro.InferredName: true} {
		schema, record := sample(name, fields{"time", int64(3600)})
		if millis, ok := routerOf(t, template, "t", schema).Time(record); ok != want || ok && millis != 3_600_000 {
			t.Errorf("%s gives %d, %v", name, millis, ok)
		}
		if at, ok := template.RowTime(cellsOf(t, schema, record), route.Always()); at != 3_600_000 || !ok {
			t.Errorf("its row gives %v, %v", at, ok)
		}
	}
}

func TestARouterDoubtsATimeFieldThatDoesNotSuit(t *testing.T) {
	for _, c := range []struct {
		field string
		value any
		want  route.TimeDoubts
	}{
		{"value.time", afternoon, route.TimeDoubts{}},
		{"", nil, route.TimeDoubts{}},
		{"value.tmie", afternoon, route.TimeDoubts{UnusedField: "value.tmie"}},
		{"value.time", "yesterday", route.TimeDoubts{UnusedField: "value.time"}},
		{"", afternoon * 100, route.TimeDoubts{ImplausibleYear: true}},
		{"value.time", afternoon / 1000, route.TimeDoubts{ImplausibleYear: true}},
	} {
		schema, record := sample("R", fields{"time", c.value})
		router := routerOf(t, csvTemplate(t, route.Options{Properties: map[string]string{"timeField": c.field}}), "t", schema)
		if _, err := router.Route(t.Context(), record); err != nil || router.Doubts() != c.want {
			t.Errorf("%q of %v gives %+v, %v", c.field, c.value, router.Doubts(), err)
		}
	}
}
