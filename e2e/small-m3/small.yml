# For tests only. It changes how much M3 allocates at start and how often it snapshots, and nothing else.
db:
  tick: {minimumInterval: 100ms, seriesBatchSize: 512, perSeriesSleepDuration: 100us}
  commitlog: {flushMaxBytes: 524288, flushEvery: 1s, queue: {calculationType: fixed, size: 4096}}
  pooling:
    bytesPool: {buckets: [{capacity: 16, size: 256}, {capacity: 256, size: 256}, {capacity: 4096, size: 256}]}
    writeBatchPool: {size: 16}
    contextPool: {size: 256}
    checkedBytesWrapperPool: {size: 256}
    closersPool: {size: 256}
    seriesPool: {size: 256}
    blockPool: {size: 256}
    encoderPool: {size: 256}
    segmentReaderPool: {size: 256}
    identifierPool: {size: 256}
    fetchBlockMetadataResultsPool: {size: 256}
    replicaMetadataSlicePool: {size: 256}
    blockMetadataPool: {size: 256}
    blockMetadataSlicePool: {size: 256}
    blocksMetadataPool: {size: 256}
    bufferBucketPool: {size: 256}
    bufferBucketVersionsPool: {size: 256}
    retrieveRequestPool: {size: 256}
