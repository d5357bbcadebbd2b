package restructure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
)

// schema is a writer schema, compiled.
type schema struct {
	text    string
	parsed  *avro.Type
	encoder format.Encoder
}

// converter turns source files into rows, one file after another. It is for one goroutine.
type converter struct {
	topic     *Topic
	window    *timeWindow
	container avro.Container
	decoder   avro.Decoder
	schema    *schema // the last file's, which the next nearly always shares
	sorter    sorter
}

func newConverter(topic *Topic, window *timeWindow) *converter {
	return &converter{topic: topic, window: window}
}

// convert notes in the file what is wrong with the file, and returns any other error.
func (c *converter) convert(ctx context.Context, file *sourceFile, content io.Reader) error {
	text, err := c.container.Open(content, file.Wrapping)
	if err == nil {
		err = c.compile(text)
	}
	if err != nil {
		file.damage = describeDamage(err)
		return nil
	}
	file.schema = c.schema
	router := c.topic.options.Template.NewRouter(c.topic.name, c.schema.parsed)
	c.sorter.start(file)
	for block := 1; ctx.Err() == nil; block++ {
		records, data, damage := c.container.Next()
		if damage == io.EOF {
			break
		}
		if damage == nil {
			if damage, err = c.convertBlock(ctx, file, router, records, data); err != nil {
				return err
			}
		}
		if damage != nil {
			file.damage = cmp.Or(file.damage, describeDamage(fmt.Errorf("block %d: %w", block, damage)))
		}
		if errors.Is(damage, avro.ErrLimit) {
			break
		}
	}
	return cmp.Or(c.sorter.flush(), context.Cause(ctx))
}

// describeDamage is brief, since it is stored and may quote the file.
func describeDamage(err error) string { return fmt.Sprintf("%.300s", err.Error()) }

func (c *converter) compile(text string) error {
	if c.schema != nil && c.schema.text == text {
		return nil
	}
	parsed, err := avro.ParseSchema([]byte(text))
	if err != nil {
		return err
	}
	encoder, err := c.topic.job.options.Format.NewEncoder(parsed, c.topic.options.ExcludeFields)
	if err == nil {
		c.schema = &schema{text, parsed, encoder}
	}
	return err
}

func (c *converter) convertBlock(ctx context.Context, file *sourceFile, router *route.Router, records int, data []byte) (damage, err error) {
	d := &c.decoder
	d.Reset(data)
	for range records {
		d.StartRecord()
		record := d.Rest()
		rows, layout := c.schema.encoder.Encode(c.sorter.rows, d)
		if d.Err() != nil {
			return d.Err(), nil
		}
		record = record[:len(record)-len(d.Rest())]
		if file.records++; c.window != nil && !c.window.holds(router.Time(record)) {
			continue
		}
		place, err := router.Route(ctx, record)
		if err == nil {
			err = c.sorter.add(rows, place, layout)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(d.Rest()) > 0 {
		return errors.New("it has more bytes than its records"), nil
	}
	return nil, nil
}
