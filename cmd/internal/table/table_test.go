package table

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/transcode"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/avrotest"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal(t failer, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}

// flat gives the schema of a record with some fields, as a name, its type, the next name and so on.
func flat(t failer, fields ...string) *avro.Type {
	var texts []string
	for field := range slices.Chunk(fields, 2) {
		texts = append(texts, fmt.Sprintf(`{"name":%q,"type":%s}`, field[0], field[1]))
	}
	schema, err := avro.ParseSchema([]byte(`{"type":"record","name":"Top","fields":[` + strings.Join(texts, ",") + "]}"))
	must(t, err)
	return schema
}

// describe leaves out the first columns.
func describe(table *Table) string {
	var columns []string
	for name, c := range table.All() {
		columns = append(columns, name+" "+c.Type)
	}
	return strings.Join(columns[timeColumn+1:], ", ")
}

func decimal(precision, scale int) string {
	return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale)
}

// write gives the table that holds the rows, and its file.
func write(t failer, shape *Shape, rows ...Row) (table *Table, file []byte) {
	must(t, shape.Fit(func(attempt *Table) error {
		table = attempt
		var err error
		file, err = writeTo(attempt, rows)
		return err
	}, func() error {
		for _, row := range rows {
			shape.Add(row.Schema)
		}
		return nil
	}))
	return table, file
}

func writeTo(table *Table, rows []Row) (_ []byte, err error) {
	var encoded []byte
	encoder := table.NewEncoder()
	for _, row := range rows {
		encoded, err = encoder.Append(encoded, &row)
		if err != nil {
			return nil, err
		}
	}
	var file bytes.Buffer
	writer, err := table.NewWriter(&file)
	if err == nil {
		_, err = writer.Write(encoded)
	}
	if err == nil {
		err = writer.Close()
	}
	return file.Bytes(), err
}

func read(t failer, file []byte) (rows []Row) {
	reader := transcode.New("parquet", "")
	defer reader.Close()
	must(t, reader.Open(bytes.NewReader(file), ""))
	for block, err := reader.Next(); err != io.EOF; block, err = reader.Next() {
		must(t, err)
		schema, err := avro.ParseSchema([]byte(block.Schema))
		must(t, err)
		for record, err := range block.Each(schema) {
			must(t, err)
			rows = append(rows, Row{Schema: schema, Data: bytes.Clone(record)})
		}
	}
	return rows
}

func asJSON(t failer, file []byte) string {
	var lines []byte
	for _, row := range read(t, file) {
		encoder, err := format.JSON{ReadableValues: true}.NewEncoder(row.Schema, nil)
		must(t, err)
		var d avro.Decoder
		d.Reset(row.Data)
		lines, _ = encoder.Encode(lines, &d)
	}
	return strings.ReplaceAll(string(lines), `"projectId":null,"userId":null,"sourceId":null,"time":null,`, "")
}

func TestAFieldHasOneColumnWhateverItsTypesAndTheirOrder(t *testing.T) {
	const list = `{"type":"array","items":"int"}`
	for want, types := range map[string][]string{
		"x long":           {`"int"`, `["null","long"]`},
		"x double":         {`"int"`, `"float"`},
		"x decimal(38, 3)": {decimal(64, 2), `"long"`, decimal(5, 3)},
		"x string":         {`["int","string","double"]`, `"boolean"`, list},
		"x timestamp":      {`{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}`, `{"type":"long","logicalType":"local-timestamp-nanos"}`},
		"x timestamptz":    {`{"type":"string","connect.name":"io.debezium.time.ZonedTimestamp"}`, `{"type":"long","logicalType":"timestamp-millis"}`},
		"x date":           {`{"type":"int","connect.name":"org.apache.kafka.connect.data.Date"}`, `"null"`},

		"x list, x.element double": {list, `{"type":"array","items":["null","double"]}`, `{"type":"array","items":"null"}`},
	} {
		var schemas []*avro.Type
		for _, kind := range types {
			schemas = append(schemas, flat(t, "x", kind))
		}
		equal(t, describe(NewShape(schemas).Table()), want)
		slices.Reverse(schemas)
		equal(t, describe(NewShape(schemas).Table()), want)
	}
}

func TestNamesAreFreeInEveryEngine(t *testing.T) {
	schema := flat(t, "X", `"int"`, "x", `"int"`, "time", `"double"`, "time_day", `"int"`, "_file", `"int"`, "a b", `"int"`, "a_b", `"int"`, "userid", `"int"`, "x", `"long"`)
	equal(t, describe(NewShape([]*avro.Type{schema}).Table()),
		"value_X_2 int, x int, value_time double, value_time_day int, value__file int, value_a_b int, a_b int, value_userid int, value_x long")
}

func TestAColumnHasItsFieldAndTheFullestDoc(t *testing.T) {
	withDoc := func(doc string) *avro.Type {
		schema, err := avro.ParseSchema([]byte(strings.Replace(avrotest.NumberedSchema, `"name":"n"`, `"doc":"`+doc+`","name":"n"`, 1)))
		must(t, err)
		return schema
	}
	var columns []string
	for name, c := range NewShape([]*avro.Type{withDoc("Steps taken."), withDoc("Steps.")}).Table().All() {
		columns = append(columns, strings.TrimSpace(name+" "+c.Field+" "+c.Doc))
	}
	equal(t, strings.Join(columns, ", "), "projectId key.projectId, userId key.userId, sourceId key.sourceId, time, value_time value.time, n value.n Steps taken.")
}

func TestValuesAreConvertedAndOneThatWouldChangeMakesItsColumnText(t *testing.T) {
	const millis = `{"type":"long","logicalType":"timestamp-millis"}`
	type value struct {
		kind string
		data []byte
	}
	half := avrotest.Encode(`"double"`, 0.5)[0]
	for want, values := range map[string][]value{
		`70.0 0.5`:                 {{`"long"`, avrotest.Long(70)}, {`"double"`, half}},
		`"9007199254740993" "0.5"`: {{`"long"`, avrotest.Long(1<<53 + 1)}, {`"double"`, half}},
		`"4" "3" "0.5"`:            {{`"int"`, avrotest.Long(4)}, {`"string"`, avrotest.String("3")}, {`"double"`, half}},
		`-1.280 7.000`:             {{decimal(64, 2), avrotest.String("\x80")}, {`"int"`, avrotest.Long(7)}, {decimal(4, 3), nil}},
		`1.27 0.5`:                 {{decimal(4, 2), avrotest.String("\x7f")}, {`"double"`, half}},

		`"3402823669209384634633746074317682114.56"`:       {{decimal(64, 2), avrotest.String("\x01" + strings.Repeat("\x00", 16))}},
		`"1970-01-01T00:00:00.002000Z"`:                    {{millis, avrotest.Long(2)}},
		`"1970-01-01T00:00:00.002Z" "1152921504606846976"`: {{millis, avrotest.Long(2)}, {millis, avrotest.Long(1 << 60)}},
		`"2024-03-01T09:00:00.000000Z"`:                    {{`{"type":"string","connect.name":"io.debezium.time.ZonedTimestamp"}`, avrotest.String("2024-03-01T10:00:00+01:00")}},
	} {
		var schemas []*avro.Type
		var rows []Row
		for _, v := range values {
			schemas = append(schemas, flat(t, "x", v.kind))
			if v.data != nil {
				rows = append(rows, Row{Schema: schemas[len(schemas)-1], Data: v.data})
			}
		}
		_, file := write(t, NewShape(schemas), rows...)
		equal(t, strings.NewReplacer(`{"x":`, "", "}\n", " ").Replace(asJSON(t, file)), want+" ")
	}
}

func TestAMapHasEachKeyOnce(t *testing.T) {
	schema := flat(t, "m", `{"type":"map","values":"int"}`)
	entry := func(key string, value int64) []byte { return slices.Concat(avrotest.String(key), avrotest.Long(value)) }
	_, file := write(t, NewShape([]*avro.Type{schema}), Row{Schema: schema, Data: slices.Concat(avrotest.Long(3), entry("b", 1), entry("a", 2), entry("b", 3), []byte{0})})
	var entries []string
	stored := read(t, file)[0]
	new(Values).Each(stored.Schema, stored.Data, func(name []byte, v Value) { entries = append(entries, string(name)+"="+v.Text()) })
	equal(t, strings.Join(entries[timeColumn+1:], " "), "m.a=2 m.b=3")
}

func TestTheFirstColumnsLoseNoFieldAndNoZone(t *testing.T) {
	schema := flat(t, "userId", `"string"`)
	own := Row{Schema: schema, Data: avrotest.String("ann"), IDs: [3]string{"p", "ann"}, Timed: true}
	_, file := write(t, NewShape([]*avro.Type{schema}), own)
	equal(t, asJSON(t, file), `{"projectId":"p","userId":"ann","sourceId":null,"time":"1970-01-01T00:00:00.000000Z"}`+"\n")
	own.IDs[user], own.Zoneless = "her-mother", true
	table, _ := write(t, NewShape([]*avro.Type{schema}), own)
	equal(t, describe(table), "localTime timestamp, value_userId string")
}

func TestARowGetsNoIDsOrKeyFromTheOneBefore(t *testing.T) {
	schema := flat(t, "userId", `"string"`, "n", `"int"`)
	row := func(project, user, own string) Row {
		return Row{Schema: schema, Data: append(avrotest.String(own), 2), IDs: [3]string{project, user}}
	}
	rows := []Row{row("p", "ann", "ann"), row("p", "ann", "ann"), row("", "ann", "ann"), row("", "bob", "bob")}
	picked := NewShape([]*avro.Type{schema}).Table()
	picked.Pick([]string{"n", "userId", "projectId"})
	file, err := writeTo(picked, rows)
	must(t, err)
	equal(t, asJSON(t, file), `{"n":1,"userId":"ann","projectId":"p"}
{"n":1,"userId":"ann","projectId":"p"}
{"n":1,"userId":"ann","projectId":null}
{"n":1,"userId":"bob","projectId":null}
`)
	_, file = write(t, NewShape(nil), append(rows, row("", "bob", "eve"))...)
	equal(t, strings.ReplaceAll(asJSON(t, file), `"sourceId":null,"time":null,`, ""), `{"projectId":"p","userId":"ann","value_userId":"ann","n":1}
{"projectId":"p","userId":"ann","value_userId":"ann","n":1}
{"projectId":null,"userId":"ann","value_userId":"ann","n":1}
{"projectId":null,"userId":"bob","value_userId":"bob","n":1}
{"projectId":null,"userId":"bob","value_userId":"eve","n":1}
`)
}

func TestAnyRecordsGetTheSameColumnsInAnyOrderAndSurviveARewrite(t *testing.T) {
	avrotest.Check(t, func(r *rapid.T) {
		var schemas []*avro.Type
		var rows []Row
		for _, inner := range rapid.SliceOfN(avrotest.Schemas(), 1, 3).Draw(r, "schemas") {
			schemas = append(schemas, flat(r, "any", inner))
			rows = append(rows, Row{Schema: schemas[len(schemas)-1], Data: avrotest.Records(inner).Draw(r, "record")})
		}
		declared := NewShape(schemas)
		table, file := write(r, declared, rows...)
		slices.Reverse(schemas)
		restored := new(Shape)
		equal(r, NewShape(schemas).String(), NewShape(slices.Concat(schemas[1:], schemas[:1])).String())
		must(r, json.Unmarshal([]byte(declared.String()), restored))
		equal(r, describe(restored.Table()), describe(table))

		again, err := writeTo(Stored(table.Members), read(r, file))
		must(r, err)
		equal(r, asJSON(r, again), asJSON(r, file))
	})
}

func TestTextIsANumberOnlyIfItSpellsOne(t *testing.T) {
	for text, want := range map[string]string{
		"7": "7", " +7.50 ": "7.5", "007": "7", "1e3": "1000", "true": "true", "-Infinity": "-Inf",
		"": "<nil>", "0x10": "<nil>", "1_000": "<nil>", "inf": "<nil>", "7 mg": "<nil>",
	} {
		var got any
		new(Values).Each(flat(t, "x", `"string"`), avrotest.String(text), func(_ []byte, v Value) { got = v.Literal() })
		equal(t, fmt.Sprint(got), want)
	}
}
