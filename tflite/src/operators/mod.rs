//! A rule for each operator of TensorFlow Lite that TOSA can express. `docs/tflite.md` lists them.

mod activation;
mod arithmetic;
mod comparison;
mod control;
mod conversion;
mod convolution;
mod custom;
mod fourier;
mod indexing;
mod layer;
mod layout;
mod normalize;
mod pool;
mod product;
mod recurrent;
mod reduce;
mod resize;
mod shapes;
mod slicing;
mod sorting;
mod stablehlo;
mod unary;
mod weights;
mod window;

use tosajit_detection as detection;
use tosajit_frontend::OpKind;

use self::recurrent::{lstm, rnn, svdf};
use crate::file::schema::builtin_operator::*;
use crate::fixed::tables::Sigmoid;
use crate::legalize::Rule::{self, Many, Moves, One, Slots};
use crate::tosa::Combiner::{Max, Min, Product, Sum};
use crate::tosa::Val;

const TRANSPOSE_CONV_WITH_BIAS: &[u8] = b"Convolution2DTransposeBias";

/// Whether it becomes a `tosa.custom`.
pub fn is_host_operator(code: i32, custom: &[u8]) -> bool {
    code == CUSTOM && custom != TRANSPOSE_CONV_WITH_BIAS
}

pub fn rule_for(code: i32, custom: &[u8]) -> Option<Rule> {
    Some(match code {
        RELU => One(|node| activation::relu(node, [0.0, f32::INFINITY])),
        RELU6 => One(|node| activation::relu(node, [0.0, 6.0])),
        RELU_0_TO_1 => One(|node| activation::relu(node, [0.0, 1.0])),
        RELU_N1_TO_1 => One(|node| activation::relu(node, [-1.0, 1.0])),
        LEAKY_RELU => One(activation::leaky_relu),
        PRELU => One(activation::prelu),
        LOGISTIC => One(|node| activation::sigmoid(node, Sigmoid::Logistic)),
        TANH => One(|node| activation::sigmoid(node, Sigmoid::Tanh)),
        HARD_SWISH => One(activation::hard_swish),
        ELU => One(activation::elu),
        GELU => One(activation::gelu),

        ABS => One(unary::abs),
        NEG => One(unary::neg),
        SIGN => One(unary::sign),
        SQUARE => One(unary::square),
        SQRT => One(unary::sqrt),
        RSQRT => One(unary::rsqrt),
        EXP => One(unary::exp),
        LOG => One(unary::log),
        SIN => One(unary::sin),
        COS => One(unary::cos),
        ROUND => One(unary::round),
        FLOOR => One(|node| node.val(0)?.floor()),
        CEIL => One(|node| node.val(0)?.ceil()),
        LOGICAL_NOT => One(|node| node.val(0)?.not()),

        ADD => One(arithmetic::add),
        ADD_N => One(arithmetic::add_n),
        SUB => One(arithmetic::sub),
        MUL => Slots(arithmetic::mul),
        DIV => One(arithmetic::div),
        FLOOR_DIV => One(|node| Ok(arithmetic::floor_division(node)?[0])),
        FLOOR_MOD => One(|node| Ok(arithmetic::floor_division(node)?[1])),
        SQUARED_DIFFERENCE => One(arithmetic::squared_difference),
        POW => One(arithmetic::pow),
        ATAN2 => One(arithmetic::atan2),
        MAXIMUM | STABLEHLO_MAXIMUM => One(|node| arithmetic::extreme(node, Max)),
        MINIMUM | STABLEHLO_MINIMUM => One(|node| arithmetic::extreme(node, Min)),
        STABLEHLO_ADD => One(|node| arithmetic::plain(node, OpKind::Add)),
        STABLEHLO_MULTIPLY => One(|node| arithmetic::plain(node, OpKind::Mul)),
        LOGICAL_AND | STABLEHLO_AND => One(|node| arithmetic::plain(node, OpKind::BitwiseAnd)),
        LOGICAL_OR => One(|node| arithmetic::plain(node, OpKind::BitwiseOr)),
        BITWISE_XOR => One(|node| arithmetic::plain(node, OpKind::BitwiseXor)),
        STABLEHLO_SHIFT_LEFT => One(|node| arithmetic::plain(node, OpKind::LogicalLeftShift)),
        RIGHT_SHIFT => One(arithmetic::right_shift),

        EQUAL => One(|node| comparison::compare(node, Val::eq)),
        NOT_EQUAL => One(|node| comparison::compare(node, Val::eq)?.not()),
        GREATER => One(|node| comparison::compare(node, Val::gt)),
        GREATER_EQUAL => One(|node| comparison::compare(node, Val::ge)),
        LESS => One(|node| comparison::compare(node, Val::lt)),
        LESS_EQUAL => One(|node| comparison::compare(node, Val::le)),
        SELECT => Moves(comparison::select),
        SELECT_V2 => Moves(comparison::select_v2),
        BUCKETIZE => One(comparison::bucketize),

        QUANTIZE => One(conversion::quantize),
        DEQUANTIZE => One(conversion::dequantize),
        FAKE_QUANT => One(conversion::fake_quant),
        CAST => Slots(conversion::cast),
        BITCAST => One(conversion::bitcast),
        // Sparse data are made dense as they are read.
        DENSIFY => One(|node| node.val(0)),

        CONV_2D => One(convolution::conv_2d),
        DEPTHWISE_CONV_2D => One(convolution::depthwise_conv_2d),
        TRANSPOSE_CONV => One(convolution::transpose_conv),
        CONV_3D => One(convolution::conv_3d),
        CONV_3D_TRANSPOSE => One(convolution::conv_3d_transpose),
        FULLY_CONNECTED => One(product::fully_connected),
        BATCH_MATMUL => One(product::batch_matmul),
        AVERAGE_POOL_2D => One(pool::average),
        MAX_POOL_2D => One(pool::max),
        L2_POOL_2D => One(pool::l2),
        RESIZE_NEAREST_NEIGHBOR => One(resize::nearest),
        RESIZE_BILINEAR => One(resize::bilinear),

        SUM => One(reduce::sum),
        MEAN => One(reduce::mean),
        REDUCE_PROD => One(reduce::product),
        REDUCE_MAX | REDUCE_ANY => One(|node| reduce::extreme(node, Max)),
        REDUCE_MIN | REDUCE_ALL => One(|node| reduce::extreme(node, Min)),
        ARG_MAX => One(|node| reduce::position(node, Max)),
        ARG_MIN => One(|node| reduce::position(node, Min)),
        CUMSUM => One(reduce::cumsum),
        SOFTMAX => One(normalize::softmax),
        LOG_SOFTMAX => One(normalize::log_softmax),
        L2_NORMALIZATION => One(normalize::l2),
        LOCAL_RESPONSE_NORMALIZATION => One(normalize::local_response),
        TOPK_V2 => Many(sorting::top_k),
        NON_MAX_SUPPRESSION_V4 | NON_MAX_SUPPRESSION_V5 => Many(sorting::non_max_suppression),

        SHAPE => One(shapes::shape),
        RANK => One(shapes::rank),
        BROADCAST_ARGS => One(shapes::broadcast_args),
        ZEROS_LIKE => Moves(shapes::zeros_like),
        FILL => Moves(shapes::fill),
        RANGE => One(shapes::range),

        RESHAPE => Moves(layout::reshape),
        SQUEEZE => Moves(layout::squeeze),
        EXPAND_DIMS => Moves(layout::expand_dims),
        TRANSPOSE => Moves(layout::transpose),
        REVERSE_V2 => Moves(layout::reverse),
        TILE => Moves(|node| node.val(0)?.tile(&node.sizes(1)?)),
        BROADCAST_TO => Moves(|node| node.val(0)?.broadcast_to(&node.sizes(1)?)),
        CONCATENATION => Moves(layout::concatenation),
        PACK => Moves(layout::pack),
        UNPACK => Many(layout::unpack),
        SPLIT => Many(layout::split),
        SPLIT_V => Many(layout::split_v),
        PAD | PADV2 => Moves(layout::pad),
        MIRROR_PAD => Moves(layout::mirror_pad),
        DILATE => Moves(layout::dilate),
        SPACE_TO_DEPTH => Moves(layout::space_to_depth),
        DEPTH_TO_SPACE => Moves(layout::depth_to_space),
        SPACE_TO_BATCH_ND => Moves(layout::space_to_batch),
        BATCH_TO_SPACE_ND => Moves(layout::batch_to_space),
        MATRIX_DIAG => Moves(layout::matrix_diag),
        MATRIX_SET_DIAG => Moves(layout::matrix_set_diag),
        SLICE => Moves(slicing::slice),
        STRIDED_SLICE => Moves(slicing::strided_slice),
        DYNAMIC_UPDATE_SLICE => Moves(slicing::dynamic_update_slice),

        GATHER => Moves(indexing::gather),
        GATHER_ND => Moves(indexing::gather_nd),
        EMBEDDING_LOOKUP => One(indexing::embedding_lookup),
        EMBEDDING_LOOKUP_SPARSE => One(indexing::embedding_lookup_sparse),
        HASHTABLE_LOOKUP => Many(indexing::hashtable_lookup),
        SCATTER_ND => One(indexing::scatter_nd),
        SPARSE_TO_DENSE => One(indexing::sparse_to_dense),
        SEGMENT_SUM => One(indexing::segment_sum),
        UNSORTED_SEGMENT_SUM => One(|node| indexing::unsorted_segments(node, Sum)),
        UNSORTED_SEGMENT_PROD => One(|node| indexing::unsorted_segments(node, Product)),
        UNSORTED_SEGMENT_MAX => One(|node| indexing::unsorted_segments(node, Max)),
        UNSORTED_SEGMENT_MIN => One(|node| indexing::unsorted_segments(node, Min)),
        ONE_HOT => One(indexing::one_hot),
        REVERSE_SEQUENCE => Moves(indexing::reverse_sequence),
        STABLEHLO_PAD => One(stablehlo::pad),
        STABLEHLO_REDUCE_WINDOW => One(stablehlo::reduce_window),
        STABLEHLO_GATHER => One(stablehlo::gather),
        STABLEHLO_SCATTER => One(stablehlo::scatter),

        RFFT2D => Slots(fourier::rfft_2d),
        REAL => One(|node| Ok(fourier::parts(node)?[0])),
        IMAG => One(|node| Ok(fourier::parts(node)?[1])),
        COMPLEX_ABS => One(fourier::complex_abs),

        RNN => One(rnn::step),
        UNIDIRECTIONAL_SEQUENCE_RNN => One(rnn::sequence),
        BIDIRECTIONAL_SEQUENCE_RNN => Many(rnn::bidirectional),
        LSTM => Many(lstm::step),
        UNIDIRECTIONAL_SEQUENCE_LSTM => One(lstm::sequence),
        BIDIRECTIONAL_SEQUENCE_LSTM => Many(lstm::bidirectional),
        SVDF => One(svdf::svdf),

        IF => Slots(control::if_else),
        STABLEHLO_CASE => Slots(control::case),
        WHILE => Slots(control::while_loop),
        STABLEHLO_COMPOSITE => Slots(control::composite),
        CALL_ONCE => Slots(control::call_once),
        VAR_HANDLE => Slots(control::var_handle),
        READ_VARIABLE => One(control::read_variable),
        ASSIGN_VARIABLE => Slots(control::assign_variable),

        CUSTOM if custom == TRANSPOSE_CONV_WITH_BIAS => One(convolution::transpose_conv_with_bias),
        CUSTOM if custom == detection::NAME.as_bytes() => Many(custom::detection),
        CUSTOM => Many(custom::for_handler),
        _ => return None,
    })
}
