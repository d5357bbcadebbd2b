package transcode

// blockSize ends a block. Each record counts one byte more than it has, since it may have none.
const blockSize = 64 << 10

// blocks joins neighbouring records of one schema.
type blocks struct {
	data []byte
	ends []int
	// held is the record or the error that ended the last block.
	held    Block
	heldErr error
}

// next takes records from a function that appends one.
func (b *blocks) next(record func(dst []byte) (_ []byte, schema string, err error)) (Block, error) {
	block, err := b.held, b.heldErr
	b.held, b.heldErr = Block{}, nil
	block.Data, block.ends = append(b.data[:0], block.Data...), append(b.ends[:0], block.ends...)
	for err == nil && len(block.Data)+block.Records < blockSize {
		start := len(block.Data)
		var schema string
		block.Data, schema, err = record(block.Data)
		switch {
		case err != nil:
			block.Data = block.Data[:start]
		case block.Records == 0 || schema == block.Schema:
			block.Schema, block.ends = schema, append(block.ends, len(block.Data))
			block.Records++
		default:
			b.data, b.ends = block.Data, block.ends
			b.held = Block{schema, 1, block.Data[start:], []int{len(block.Data) - start}}
			block.Data = block.Data[:start]
			return block, nil
		}
	}
	b.data, b.ends = block.Data, block.ends
	if block.Records == 0 {
		return Block{}, err
	}
	b.heldErr = err
	return block, nil
}
