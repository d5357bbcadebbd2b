package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/transcode"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/rows"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

// These bound the schemas that a converter keeps compiled. In JSON, each record may have another.
const (
	maxCompiled     = 1 << 13
	maxCompiledText = 4 << 20
)

// converter turns source files into rows, one file after another. It is for one goroutine.
type converter struct {
	reader      *Reader
	transcoders map[string]transcode.Reader // by format
	decoder     avro.Decoder
	sorter      rows.Sorter
	sieve       *catalog.Sieve

	compiled     map[string]*compiled // by the text of the schema
	compiledText int
}

// compiled is what the records of one schema need.
type compiled struct {
	schema  *rows.Schema
	encoder format.Encoder
	signs   *route.Signs
	// router serves only the one file that it routes, since a plug-in's answers may change.
	router *route.Router
	routes any
	// unused is the pattern for the routers of a copy, whose files are many and small.
	unused *route.Router
}

func newConverter(reader *Reader) *converter {
	erased := reader.Erased
	if reader.ExpiresBefore != 0 {
		erased = erased.With(catalog.Expiry(reader.Topic, reader.ExpiresBefore))
	}
	return &converter{reader: reader, sieve: erased.Sieve(reader.Topic), transcoders: map[string]transcode.Reader{}, compiled: map[string]*compiled{}}
}

// transcoder takes the content of the file's keys, if it has any.
func (c *converter) transcoder(file *File, keys io.Reader) transcode.Reader {
	tempDir := c.reader.Space.TempDir
	if c.transcoders[file.Format] == nil {
		c.transcoders[file.Format] = transcode.New(file.Format, tempDir)
	}
	if file.Keys == nil {
		return c.transcoders[file.Format]
	}
	return transcode.WithKeys(c.transcoders[file.Format], transcode.New(file.Keys.Format, tempDir), keys, file.Keys.Wrapping, tempDir)
}

// convert notes in the file what is wrong with the file, and returns any other error.
func (c *converter) convert(ctx context.Context, file *File, content, keys io.Reader) error {
	records := c.transcoder(file, keys)
	defer records.Close()
	unwrapping := &transcode.Unwrapping{Off: c.reader.Template.Rules() == route.FirstRules}
	transcode.Unwrap(records, unwrapping)
	defer func() {
		file.IsPaired = file.Keys != nil && !unwrapping.OwnKeys
		file.Departs = file.Departs || unwrapping.Done || file.IsPaired
	}()
	if damage := records.Open(content, file.Wrapping); damage != nil {
		return file.noteDamage(damage)
	}
	c.sorter.Start(file.Store)
	for more := true; more && ctx.Err() == nil; {
		var err error
		more, err = c.convertNext(ctx, file, records)
		if err != nil {
			return err
		}
	}
	if end, wasShortened := c.reader.Ends[file.Path]; wasShortened && file.End < 0 {
		file.End = max(end, file.Start+file.Records-1)
	}
	return cmp.Or(c.sorter.End(), context.Cause(ctx))
}

func (c *converter) convertNext(ctx context.Context, file *File, records transcode.Reader) (more bool, err error) {
	block, damage := records.Next()
	if damage == io.EOF {
		return false, nil
	}
	if damage != nil {
		return !errors.Is(damage, avro.ErrLimit), file.noteDamage(damage)
	}
	using, damage := c.compile(block.Schema)
	if damage != nil {
		return false, file.noteDamage(damage)
	}
	if using.routes != file {
		using.routes, using.router = file, c.reader.Template.NewRouter(c.reader.Topic, using.schema.Parsed)
	}
	damage, err = c.convertBlock(ctx, file, using, block)
	doubts := using.router.Doubts()
	file.TimeDoubts.UnusedField = cmp.Or(file.TimeDoubts.UnusedField, doubts.UnusedField)
	file.Departs = file.Departs || using.router.Departed()
	file.TimeDoubts.UnusedIDField = cmp.Or(file.TimeDoubts.UnusedIDField, doubts.UnusedIDField)
	file.TimeDoubts.ImplausibleYear = file.TimeDoubts.ImplausibleYear || doubts.ImplausibleYear
	if damage != nil {
		err = file.noteDamage(fmt.Errorf("after %d records: %w", file.Records, damage))
	}
	return !errors.Is(damage, avro.ErrLimit), err
}

// noteDamage keeps the first, briefly, since it is stored and may quote the file. It returns an error that is no damage.
func (f *File) noteDamage(err error) error {
	if errors.Is(err, transcode.ErrScratch) {
		return err
	}
	f.Damage = cmp.Or(f.Damage, fmt.Sprintf("%.300s", err.Error()))
	return nil
}

func (c *converter) compile(text string) (*compiled, error) {
	using := c.compiled[text]
	if using == nil {
		parsed, err := avro.ParseSchema([]byte(text))
		if err != nil {
			return nil, err
		}
		encoder, err := c.reader.Format.NewEncoder(parsed, c.reader.ExcludeFields)
		if err != nil {
			return nil, err
		}
		c.makeRoom(len(text))
		using = &compiled{schema: rows.NewSchema(parsed.Source, parsed), encoder: encoder, signs: c.reader.Template.NewSigns(parsed, c.reader.ExcludeFields)}
		c.compiled[text] = using
		c.compiledText += len(text)
	}
	return using, nil
}

// makeRoom drops schemas at random, so that most stay when there are a few too many.
func (c *converter) makeRoom(size int) {
	for text := range c.compiled {
		if len(c.compiled) < maxCompiled && c.compiledText+size <= maxCompiledText {
			return
		}
		delete(c.compiled, text)
		c.compiledText -= len(text)
	}
}

// isErased also counts the record.
func (c *converter) isErased(file *File, using *compiled, record []byte) bool {
	ids, sieve := using.router.IDs(record), tree.RecordSieve{Sieve: c.sieve, Signs: using.signs}
	owner := catalog.Participant{Project: ids[0], User: ids[1]}
	if !sieve.Concerns(owner) {
		return false
	}
	millis, timed := using.router.Time(record)
	verdict, by := sieve.Judge(owner, record, millis, timed)
	switch {
	case verdict == catalog.Expired:
		file.Expired++
	case verdict == catalog.Timeless && by.ByAge:
		file.Ageless++
	}
	if verdict.Goes() {
		file.Erased++
	}
	return verdict.Goes()
}

func (c *converter) convertBlock(ctx context.Context, file *File, using *compiled, block transcode.Block) (damage, err error) {
	d, router := &c.decoder, using.router
	d.Reset(block.Data)
	for range block.Records {
		d.StartRecord()
		chunk, layout := using.encoder.Encode(c.sorter.Chunk(), d)
		if d.Err() != nil {
			return d.Err(), nil
		}
		record := d.Passed()
		file.Records++
		if !c.sieve.IsEmpty() && c.isErased(file, using, record) {
			c.sorter.Omit()
			continue
		}
		// This comes before routing, which may ask a server about the project.
		if len(c.reader.Projects) > 0 && !slices.Contains(c.reader.Projects, router.IDs(record)[0]) {
			file.Withheld++
			c.sorter.Omit()
			continue
		}
		if c.reader.Window != nil && !c.reader.Window(router.Time(record)) {
			c.sorter.Omit()
			continue
		}
		place, err := router.Route(ctx, record)
		if err != nil {
			return nil, err
		}
		if err := c.sorter.Add(chunk, place, layout, using.schema, router); err != nil {
			return nil, err
		}
		if using.signs.NamesOthers() {
			c.sorter.Mention(using.signs.Users(record), router.IDs(record)[1])
		}
	}
	return d.EndBlock(), nil
}
