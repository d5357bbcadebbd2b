package transcode

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
)

const pairName = "KeyValue"

// WithKeys gives a reader of one file of values, whose keys are in a second file, in the same order.
// Its records have the fields "key" and "value". It ends at the first damage, since no key
// after that can be told to belong to its value. Values that have keys of their own stay as they are.
// The two readers must not be the same.
func WithKeys(values, keys Reader, keysFile io.Reader, keysWrapping, tempDir string) Reader {
	return &pairReader{
		values:     half{reader: values, file: newSpool(tempDir)},
		keys:       half{reader: keys, file: newSpool(tempDir), wrapping: keysWrapping},
		keysFile:   keysFile,
		unwrapping: new(Unwrapping),
	}
}

type pairReader struct {
	keys, values half
	keysFile     io.Reader
	unwrapping   *Unwrapping
	schemas      [2]string // that schema was made from
	schema       string
	data         []byte
	ended        bool
}

// half is one of the two files.
type half struct {
	reader   Reader
	file     *spool
	wrapping string
	open     bool

	schema  string
	parsed  *avro.Type
	left    int // records in the decoder
	decoder avro.Decoder
}

// Open counts both files first: a key too few would give all later values to the wrong participant.
func (r *pairReader) Open(file io.Reader, wrapping string) error {
	r.values.wrapping = wrapping
	if err := r.values.file.fill(file, ""); err != nil {
		return err
	}
	r.unwrapping.OwnKeys = !r.unwrapping.Off && r.values.start() == nil && r.values.fill() == nil && hasOwnKey(r.values.parsed)
	if r.unwrapping.OwnKeys {
		return r.values.start()
	}
	if err := r.keys.file.fill(r.keysFile, ""); err != nil {
		return err
	}
	values, valuesWhole := r.values.count()
	keys, keysWhole := r.keys.count()
	if values > keys && keysWhole || keys > values && valuesWhole {
		return fmt.Errorf("it has %d values, but its file of keys has %d keys", values, keys)
	}
	return cmp.Or(r.values.start(), inKeys(r.keys.start()))
}

// hasOwnKey tells a key with its value from a row that has columns of those names.
func hasOwnKey(schema *avro.Type) bool {
	found, nested := 0, false
	for _, field := range schema.Fields {
		if field.Name == "key" || field.Name == "value" {
			found++
			nested = nested || slices.ContainsFunc(field.Type.Choices(), func(t *avro.Type) bool { return t.Kind == avro.Record })
		}
	}
	return found == 2 && nested
}

func inKeys(err error) error {
	if err == nil || err == io.EOF {
		return err
	}
	return fmt.Errorf("its file of keys: %w", err)
}

func (r *pairReader) Next() (Block, error) {
	if r.unwrapping.OwnKeys {
		block, err := r.values.reader.Next()
		return block, r.values.file.blame(err)
	}
	if r.ended {
		return Block{}, io.EOF
	}
	block, err := r.pair()
	r.ended = err != nil
	return block, err
}

func (r *pairReader) pair() (Block, error) {
	valuesErr, keysErr := r.values.fill(), inKeys(r.keys.fill())
	if valuesErr == io.EOF && keysErr == io.EOF {
		return Block{}, io.EOF
	}
	for _, err := range []error{valuesErr, keysErr} {
		if err != nil && err != io.EOF {
			return Block{}, err
		}
	}
	if valuesErr != nil || keysErr != nil {
		return Block{}, errors.New("its keys and values differ in number")
	}
	records := min(r.keys.left, r.values.left)
	r.data = r.data[:0]
	for range records {
		r.data = append(append(r.data, r.keys.take()...), r.values.take()...)
	}
	return Block{Schema: r.pairSchema(), Records: records, Data: r.data}, cmp.Or(r.values.fault(), inKeys(r.keys.fault()))
}

func (r *pairReader) pairSchema() string {
	if schemas := [2]string{r.keys.schema, r.values.schema}; schemas != r.schemas {
		pair := &avro.Type{Kind: avro.Record, Name: pairName, Fields: []avro.Field{
			{Name: "key", Type: r.keyType()}, {Name: "value", Type: r.values.ownType()},
		}}
		if r.values.parsed.Name == avro.InferredName {
			pair.Name = avro.InferredName
		}
		r.schemas, r.schema = schemas, pair.Text()
	}
	return r.schema
}

// keyType takes off the record in which Confluent puts a key for Parquet, which needs one at its top.
func (r *pairReader) keyType() *avro.Type {
	_, isParquet := r.keys.reader.(*parquetReader)
	if fields := r.keys.parsed.Fields; isParquet && !r.unwrapping.Off && len(fields) == 1 && fields[0].Name == "key" {
		return fields[0].Type
	}
	return r.keys.ownType()
}

func (r *pairReader) Close() {
	for _, h := range []*half{&r.keys, &r.values} {
		h.stop()
		h.file.Close()
	}
}

func (h *half) start() error {
	h.stop()
	h.open, h.left = true, 0
	return h.file.blame(h.reader.Open(h.file.content(), h.wrapping))
}

func (h *half) stop() {
	if h.open {
		h.reader.Close()
	}
	h.open = false
}

// count gives the number of records before the first damage.
func (h *half) count() (records int, whole bool) {
	err := h.start()
	for err == nil {
		var block Block
		block, err = h.reader.Next()
		records += block.Records
	}
	return records, err == io.EOF
}

// fill makes sure that a record is left.
func (h *half) fill() error {
	for h.left == 0 {
		block, err := h.reader.Next()
		if err != nil {
			return h.file.blame(err)
		}
		if h.parsed == nil || block.Schema != h.schema {
			parsed, err := avro.ParseSchema([]byte(block.Schema))
			if err != nil {
				return err
			}
			h.schema, h.parsed = block.Schema, parsed
		}
		h.left = block.Records
		h.decoder.Reset(block.Data)
	}
	return nil
}

func (h *half) take() []byte {
	h.left--
	h.decoder.StartRecord()
	return h.decoder.Take(h.parsed)
}

func (h *half) fault() error {
	if h.left == 0 {
		return h.decoder.EndBlock()
	}
	return h.decoder.Err()
}

// ownType takes off the record that was put around a type that is none.
func (h *half) ownType() *avro.Type {
	t := h.parsed
	if len(t.Fields) == 1 && t.Fields[0].Name == "value" && (t.Name == "" || t.Name == avro.InferredName && t.Fields[0].Type.Kind != avro.Record) {
		return t.Fields[0].Type
	}
	return t
}
