"""The built-in instructions that IR text names without a namespace: those of release 0.1.

This list never changes. In text that users keep, any other bare mnemonic is an instruction of their
own, so a built-in that is added later is written `glowpy.mnemonic`.
"""

_WORDS = """
    adam_update adaptive_avg_pool adaptive_avg_pool_grad alloc_activation arg_max arg_min attention
    audio_spectrogram avg_pool avg_pool_grad batch_mat_mul batch_normalization batch_one_hot
    batch_sparse_to_dense batched_add batched_pairwise_dot_product batched_pairwise_dot_product_grad
    batched_reduce_add batched_reduce_max batched_reduce_min batched_reduce_prod
    batched_unary_embeddings_bags bbox_transform bit_cast broadcast bucketize
    channelwise_quantized_convolution check_finite check_labels clip collect_rpn_proposals concat
    conv_transpose convert_to convolution convolution_3d convolution_3d_grad convolution_grad copy
    cpu_conv_dkkc8 cpu_convert cpu_convolution cpu_depthwise_convolution cpu_dot_convolution
    cpu_elementwise cpu_filter_grad cpu_gather_columns cpu_mat_mul cpu_max_splat cpu_row_reduction
    cpu_weight_only_mat_mul cpu_winograd_convolution cross_entropy_loss cross_entropy_loss_grad
    cum_log_sum_exp cum_prod cum_sum dealloc_activation debug_print dequantize determinant dft
    dynamic_quantized_fully_connected dynamic_rowwise_quantized_fully_connected element_abs
    element_acos element_acosh element_add element_and element_asin element_asinh element_atan
    element_atan2 element_atanh element_bitwise_and element_bitwise_not element_bitwise_or
    element_bitwise_xor element_ceil element_cmp_eq element_cmp_lt element_cmp_lte element_cmp_neq
    element_complex element_cos element_cosh element_div element_erf element_exp element_expm1
    element_floor element_fmod element_is_nan element_log element_log1p element_max element_min
    element_mul element_neg element_next_after element_not element_or element_order_key
    element_polygamma element_pow element_reciprocal element_round element_rsqrt element_select
    element_shift_left element_shift_right_arithmetic element_shift_right_logical element_sign
    element_sin element_sinh element_sqrt element_sub element_tan element_truncate element_xor
    element_zeta embedding embedding_bag embedding_bag_byte_rowwise_offsets embedding_grad
    external_function_call extract_tensor fill_examples_with_indicator flip fully_connected
    fused_rowwise_quantized_sparse_lengths_sum fused_rowwise_quantized_sparse_lengths_weighted_sum
    gather gather_elements gather_nd gather_ranges gaussian_fill gelu gru insert_tensor instrument
    int_lookup_table int_n_bit_split_embedding_bags int_n_bit_split_embedding_weighted_bags
    integer_convolution integer_mat_mul iota layer_normalization leaky_relu lengths_range_fill
    lengths_sum lengths_to_ranges local_response_normalization local_response_normalization_grad
    log_soft_max lookup_table lstm mat_mul max_pool max_pool_with_argmax max_pool_with_argmax_grad
    mfcc modulo multinomial non_max_suppression non_zero quantization_profile quantize
    random_uniform rank_rows relu relu_grad rescale_quantized resize_bilinear resize_nearest rnn
    roi_align roi_align_largest_term rowwise_quantized_fully_connected
    rowwise_quantized_sparse_lengths_weighted_sum scatter_data scatter_elements sgd_update sigmoid
    slice sliding_max soft_max soft_max_grad soft_plus space_to_depth sparse_label_split
    sparse_lengths_sum sparse_lengths_sum_grad sparse_lengths_weighted_sum
    sparse_lengths_weighted_sum_grad sparse_to_dense_mask splat tanh tensor_view
    tflite_detection_post_process top_k touch trace_event transpose weight_only_mat_mul
    weighted_gather
"""

BARE_MNEMONICS = frozenset(_WORDS.split())
