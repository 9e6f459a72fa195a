"""The declarations of the .tflite and .circle formats: every enumeration and table, as data.

An enumeration lists its names in the order of their values. A table is written ``Name(field field ...)`` with
its fields in slot order, ``-`` for a retired slot. A field is ``name:type=default``; the type is i32 and the
default zero unless given. ``[t]`` is a vector read as a tuple, and ``<t>`` one viewed in place as an array.
"""

# Each has a storage type, and names that count up from 0.
ENUMS = {
    "Type": (
        "i8",
        "float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64 "
        "resource variant uint32 uint16 int4",
    ),
    "Activation": ("i8", "NONE RELU RELU_N1_TO_1 RELU6 TANH SIGN_BIT"),
    "Combiner": ("i8", "SUM MEAN SQRTN"),
    "Comparison": (
        "u32",
        " ".join(
            f"STABLEHLO_COMPARISON_TYPE_{name}"
            for name in ("NOTYPE", "FLOAT", "FLOAT_TOTAL_ORDER", "SIGNED", "UNSIGNED")
        ),
    ),
    "Compression": ("i8", "NONE HUFFMAN"),
    "CustomFormat": ("i8", "FLEXBUFFERS"),
    "Dimension": ("i8", "DENSE SPARSE_CSR"),
    "Direction": (
        "u32",
        " ".join(f"STABLEHLO_COMPARISON_DIRECTION_{name}" for name in ("EQ", "NE", "GE", "GT", "LE", "LT")),
    ),
    "LSTMKernel": ("i8", "FULL BASIC"),
    "MirrorMode": ("i8", "REFLECT SYMMETRIC"),
    "Padding": ("i8", "SAME VALID"),
    "Precision": ("u32", "DEFAULT HIGH HIGHEST"),
    "Projection": ("i8", "UNKNOWN SPARSE DENSE"),
    "Reduction": ("i32", "UNSUPPORTED ADD MUL MINIMUM MAXIMUM ALL ANY"),
    "Rng": ("i8", "DEFAULT PHILOX THREEFRY"),
    "RoPEMode": ("i32", "GPT_NEOX GPT_J"),
    "WeightsFormat": ("i8", "DEFAULT SHUFFLED4x16INT8"),
}

TFLITE_ENUMS = {"Type": {18: "bfloat16", 19: "int2", 20: "uint4", 21: "float8_e4m3fn", 22: "float8_e5m2"}}
CIRCLE_ENUMS = {
    "Type": {
        -1: "uint4",
        -2: "ggml_q4_0",
        -3: "ggml_q4_1",
        -4: "ggml_q8_0",
        -5: "ggml_q8_1",
        -6: "mxfp4",
        -7: "mxint8",
        18: "bfloat16",
    },
    "WeightsFormat": {127: "SHUFFLED16x1FLOAT32"},
}

# Codes count up from 0.
OPERATORS = """
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP
    FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC
    LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX
    SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD
    UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE
    UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX
    DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG PADV2 GREATER
    GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL
    NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT
    LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE
    RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2
    ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND
    HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY
    SEGMENT_SUM BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D
    IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL
    CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL
    BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD
    UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR
    RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM
    STABLEHLO_RESHAPE STABLEHLO_CLAMP STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION
    STABLEHLO_SLICE STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE
    STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR
    STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH
    STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT STABLEHLO_DYNAMIC_SLICE
    STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA STABLEHLO_DOT_GENERAL
    STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE
    STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT
    STABLEHLO_CASE
"""

# Codes count down from -2.
CIRCLE_OPERATORS = "INSTANCE_NORM BCQ_FULLY_CONNECTED BCQ_GATHER GRU RMS_NORM ROPE RUN_MODEL ATTENTION"

# An operator's options are the table of its own name, letter case and underscores aside, except for these.
SHARED_OPTIONS = {
    "Conv3D": "CONV_3D_TRANSPOSE",
    "L2Norm": "L2_NORMALIZATION",
    "MaximumMinimum": "MAXIMUM MINIMUM",
    "Pool2D": "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
    "Random": "MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM",
    "Reducer": "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM",
    "SequenceRNN": "UNIDIRECTIONAL_SEQUENCE_RNN",
}

# The members of an operator's first union of options. Tags count up from 1.
OPTIONS = """
    Conv2D(padding:Padding stride_w stride_h fused_activation_function:Activation dilation_w_factor=1
        dilation_h_factor=1 quantized_bias_type:Type)
    DepthwiseConv2D(padding:Padding stride_w stride_h depth_multiplier fused_activation_function:Activation
        dilation_w_factor=1 dilation_h_factor=1)
    ConcatEmbeddings(num_channels num_columns_per_channel:[i32] embedding_dim_per_channel:[i32])
    LSHProjection(type:Projection)
    Pool2D(padding:Padding stride_w stride_h filter_width filter_height
        fused_activation_function:Activation)
    SVDF(rank fused_activation_function:Activation asymmetric_quantize_inputs:bool)
    RNN(fused_activation_function:Activation asymmetric_quantize_inputs:bool)
    FullyConnected(fused_activation_function:Activation weights_format:WeightsFormat keep_num_dims:bool
        asymmetric_quantize_inputs:bool quantized_bias_type:Type quant_spec:[u8])
    Softmax(beta:f32)
    Concatenation(axis fused_activation_function:Activation)
    Add(fused_activation_function:Activation pot_scale_int16:bool=1)
    L2Norm(fused_activation_function:Activation)
    LocalResponseNormalization(radius bias:f32 alpha:f32 beta:f32)
    LSTM(fused_activation_function:Activation cell_clip:f32 proj_clip:f32 kernel_type:LSTMKernel
        asymmetric_quantize_inputs:bool)
    ResizeBilinear(- - align_corners:bool half_pixel_centers:bool)
    Call(subgraph:u32)
    Reshape(new_shape:[i32])
    SkipGram(ngram_size max_skip_size include_all_ngrams:bool)
    SpaceToDepth(block_size)
    EmbeddingLookupSparse(combiner:Combiner)
    Mul(fused_activation_function:Activation)
    Pad()
    Gather(axis batch_dims)
    BatchToSpaceND() SpaceToBatchND() Transpose()
    Reducer(keep_dims:bool)
    Sub(fused_activation_function:Activation pot_scale_int16:bool=1)
    Div(fused_activation_function:Activation)
    Squeeze(squeeze_dims:[i32])
    SequenceRNN(time_major:bool fused_activation_function:Activation asymmetric_quantize_inputs:bool)
    StridedSlice(begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask offset:bool)
    Exp() TopKV2()
    Split(num_splits)
    LogSoftmax()
    Cast(in_data_type:Type out_data_type:Type)
    Dequantize() MaximumMinimum()
    ArgMax(output_type:Type)
    Less() Neg() PadV2() Greater() GreaterEqual() LessEqual() Select() Slice()
    TransposeConv(padding:Padding stride_w stride_h fused_activation_function:Activation
        quantized_bias_type:Type)
    SparseToDense(validate_indices:bool)
    Tile() ExpandDims() Equal() NotEqual()
    Shape(out_type:Type)
    Pow()
    ArgMin(output_type:Type)
    FakeQuant(min:f32 max:f32 num_bits narrow_range:bool)
    Pack(values_count axis)
    LogicalOr()
    OneHot(axis)
    LogicalAnd() LogicalNot()
    Unpack(num axis)
    FloorDiv() Square() ZerosLike() Fill()
    BidirectionalSequenceLSTM(fused_activation_function:Activation cell_clip:f32 proj_clip:f32
        merge_outputs:bool time_major:bool=1 asymmetric_quantize_inputs:bool)
    BidirectionalSequenceRNN(time_major:bool fused_activation_function:Activation merge_outputs:bool
        asymmetric_quantize_inputs:bool)
    UnidirectionalSequenceLSTM(fused_activation_function:Activation cell_clip:f32 proj_clip:f32
        time_major:bool asymmetric_quantize_inputs:bool diagonal_recurrent_tensors:bool)
    FloorMod() Range()
    ResizeNearestNeighbor(align_corners:bool half_pixel_centers:bool)
    LeakyRelu(alpha:f32)
    SquaredDifference()
    MirrorPad(mode:MirrorMode)
    Abs()
    SplitV(num_splits)
    Unique(idx_out_type:Type=2)
    ReverseV2() AddN() GatherNd() Cos() Where() Rank()
    ReverseSequence(seq_dim batch_dim)
    MatrixDiag() Quantize() MatrixSetDiag() HardSwish()
    If(then_subgraph_index else_subgraph_index)
    While(cond_subgraph_index body_subgraph_index)
    DepthToSpace(block_size)
    NonMaxSuppressionV4() NonMaxSuppressionV5() ScatterNd() SelectV2() Densify() SegmentSum()
    BatchMatMul(adj_x:bool adj_y:bool asymmetric_quantize_inputs:bool)
    Cumsum(exclusive:bool reverse:bool)
    CallOnce(init_subgraph_index)
    BroadcastTo() Rfft2d()
    Conv3D(padding:Padding stride_d stride_w stride_h fused_activation_function:Activation
        dilation_d_factor=1 dilation_w_factor=1 dilation_h_factor=1)
    Hashtable(table_id key_dtype:Type value_dtype:Type)
    HashtableFind() HashtableImport() HashtableSize()
    VarHandle(container:str shared_name:str)
    ReadVariable() AssignVariable()
    Random(seed:i64 seed2:i64)
    Bucketize(boundaries:[f32])
    Gelu(approximate:bool)
    DynamicUpdateSlice() UnsortedSegmentProd() UnsortedSegmentMax() UnsortedSegmentMin()
    UnsortedSegmentSum() ATan2() Sign() Bitcast() BitwiseXor() RightShift()
"""

# circle's additions to that union. Tags count down from 254.
CIRCLE_OPTIONS = """
    InstanceNorm(epsilon:f32 fused_activation_function:Activation)
    BCQFullyConnected(weights_hidden_size fused_activation_function:Activation)
    BCQGather(input_hidden_size axis)
    GRU(fused_activation_function:Activation return_sequences:bool time_major:bool)
    RmsNorm(epsilon:f32)
    RoPE(mode:RoPEMode)
    RunModel(location:str signature:str)
    Attention()
"""

# The second union. Tags count up from 1.
OPTIONS_2 = """
    StablehloConcatenate(dimension:i64)
    StablehloBroadcastInDim(broadcast_dimensions:[i64])
    StablehloSlice(start_indices:[i64] limit_indices:[i64] strides:[i64])
    StablehloConvolution(window_strides:[i64] padding:[i64] lhs_dilation:[i64] rhs_dilation:[i64]
        window_reversal:[bool] input_batch_dimension:i64 input_feature_dimension:i64
        input_spatial_dimensions:[i64] kernel_input_feature_dimension:i64
        kernel_output_feature_dimension:i64 kernel_spatial_dimensions:[i64] output_batch_dimension:i64
        output_feature_dimension:i64 output_spatial_dimensions:[i64] feature_group_count:i64
        batch_group_count:i64 precision_config:[Precision])
    StablehloCustomCall(call_target_name:str has_side_effect:bool backend_config:str api_version
        called_computations:[i32] custom_attributes:[u8])
    StablehloReduce(dimensions:[i64] body_subgraph_index)
    StablehloScatter(indices_are_sorted:bool update_window_dims:[i64] inserted_window_dims:[i64]
        scatter_dims_to_operand_dims:[i64] index_vector_dim:i64 unique_indices:bool
        update_computation_subgraph_index)
    StablehloCompare(comparison_direction:Direction compare_type:Comparison)
    StablehloDynamicSlice(slice_sizes:[i64])
    StablehloPad(edge_padding_low:[i64] edge_padding_high:[i64] interior_padding:[i64])
    StablehloIota(iota_dimension:i64)
    StablehloDotGeneral(lhs_batching_dimensions:[i64] rhs_batching_dimensions:[i64]
        lhs_contracting_dimensions:[i64] rhs_contracting_dimensions:[i64] precision_config:[Precision])
    StablehloReduceWindow(window_dimensions:[i64] window_strides:[i64] base_dilations:[i64]
        window_dilations:[i64] padding:[i64] body_subgraph_index)
    StablehloSort(dimension:i64 is_stable:bool comparator_subgraph_index)
    StablehloWhile(cond_subgraph_index body_subgraph_index)
    StablehloGather(offset_dims:[i64] collapsed_slice_dims:[i64] start_index_map:[i64] index_vector_dim:i64
        slice_sizes:[i64] indices_are_sorted:bool)
    StablehloTranspose(permutation:[i64])
    Dilate()
    StablehloRngBitGenerator(algorithm:Rng)
    ReduceWindow(reduce_function:Reduction)
    StableHLOComposite(name:str decomposition_subgraph_index composite_attributes:[u8]
        composite_attributes_format:CustomFormat version)
    StablehloShiftLeft()
    StablehloCase(branch_subgraph_indices:[i32])
"""

# The members of the other unions. Tags count up from 1.
INDEX_VECTORS = "Int32Vector(values:<i32>) Uint16Vector(values:<u16>) Uint8Vector(values:<u8>)"
TFLITE_DETAILS = """
    CustomQuantization(custom:<u8>)
    BlockwiseQuantization(scales zero_points block_size block_shape:[i32])
    MultiAxisQuantization(scales zero_points block_size quantized_dimensions:[i32])
"""
CIRCLE_DETAILS = """
    CustomQuantization(custom:<u8>) MXQuantization(axis) BlockwiseQuantization(scales zero_points block_size)
"""

# The rest of a file, each table after those it holds. Braces mark where the formats differ.
STRUCTURE = """
    QuantizationParameters(min:<f32> max:<f32> scale:<f32> zero_point:<i64> details:Details
        quantized_dimension)
    DimensionMetadata(format:Dimension dense_size array_segments:IndexVector array_indices:IndexVector)
    SparsityParameters(traversal_order:[i32] block_map:[i32] dim_metadata:[DimensionMetadata])
    VariantSubType(shape:[i32] type:Type has_rank:bool)
    Tensor(shape:[i32] type:Type buffer:u32 name:str quantization:QuantizationParameters is_variable:bool
        sparsity:SparsityParameters shape_signature:[i32] has_rank:bool variant_tensors:[VariantSubType]
        {tensor})
    OperatorCode(deprecated_builtin_code:i8 custom_code:str version=1 builtin_code)
    Operator(opcode_index:u32 inputs:[i32] outputs:[i32] builtin_options:Options custom_options:<u8>
        custom_options_format:CustomFormat mutating_variable_inputs:[bool] intermediates:[i32]
        large_custom_options_offset:u64 large_custom_options_size:u64 builtin_options_2:Options2
        debug_metadata_index=-1)
    SubGraph(tensors:[Tensor] inputs:[i32] outputs:[i32] operators:[Operator] name:str {subgraph}
        debug_metadata_index=-1)
    Buffer(data:<u8> offset:u64 size:u64)
    Metadata(name:str buffer:u32)
    TensorMap(name:str tensor_index:u32)
    SignatureDef(inputs:[TensorMap] outputs:[TensorMap] signature_key:str - subgraph_index:u32)
    Model(version:u32 operator_codes:[OperatorCode] subgraphs:[SubGraph] description:str buffers:[Buffer]
        metadata_buffer:[i32] metadata:[Metadata] signature_defs:[SignatureDef])
"""
TFLITE_STRUCTURE = STRUCTURE.format(tensor="external_buffer:u32", subgraph="")
CIRCLE_STRUCTURE = STRUCTURE.format(tensor="compression_type:Compression", subgraph="-")
