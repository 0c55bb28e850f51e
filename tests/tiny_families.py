"""Tiny random models of the families that go through `generate`, saved as the hub has them."""

import torch
import transformers as hf
from tokenizers import ByteLevelBPETokenizer
from tokenizers.processors import TemplateProcessing

from tests import tiny_models
from tests.tiny_models import PIXELS, TEMPLATE, TEXT, VISION, WIDTH, llama, text_settings

LOUD = {"initializer_range": 0.5}  # so that the image and each word change what comes next
QWEN_IMAGE = "<|vision_start|><|image_pad|><|vision_end|>"


def tokenizer(wrap="$A", *special, **named):
    """Its ids start <pad>, <s>, <eos>, <image>. ``wrap`` is what it puts around a text."""
    pieces = ByteLevelBPETokenizer()
    first = ["<pad>", "<s>", "<eos>", "<image>", *special, *named.values()]
    pieces.train_from_iterator([TEXT] * 2, 330, special_tokens=first, show_progress=False)
    pieces.post_processor = TemplateProcessing(wrap, special_tokens=[("<s>", 1), ("<eos>", 2)])
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=pieces._tokenizer,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="<eos>",
        extra_special_tokens=named,
        model_input_names=["input_ids", "attention_mask"],
    )


def clip_pixels(**more):
    return hf.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=PIXELS["size"], **more)


def for_stills(kind, *parts, **settings):
    """A processor without its part for video, which cannot be made without torchvision."""
    names = staticmethod(lambda: ["image_processor", "tokenizer"])
    return type(kind.__name__, (kind,), {"get_attributes": names})(*parts, None, **settings)


def blip():
    words = tokenizer("<s> $A <eos>")
    text = text_settings(words) | LOUD | {"sep_token_id": 2, "encoder_hidden_size": 16}
    config = hf.BlipConfig(vision_config=VISION | LOUD, text_config=text)
    processor = hf.BlipProcessor(hf.BlipImageProcessorPil(**PIXELS), words)
    return hf.BlipForConditionalGeneration(config), processor


def git():
    words = tokenizer("<s> $A <eos>")
    config = hf.GitConfig(vision_config=VISION | LOUD, **text_settings(words), **LOUD)
    return hf.GitForCausalLM(config), hf.GitProcessor(clip_pixels(), words)


def _with_qformer(words, text):
    qformer = text_settings(words) | LOUD | {"encoder_hidden_size": 16}
    parts = {"vision_config": VISION | LOUD, "qformer_config": qformer, "text_config": text}
    return parts | LOUD | {"num_query_tokens": 2, "image_token_index": 3}


def blip2():
    """Its processor is of the older kind, which does not say how many tokens an image has."""
    words = tokenizer("<s> $A")
    text = text_settings(words) | {"model_type": "opt", "ffn_dim": 32, "init_std": 0.5}
    model = hf.Blip2ForConditionalGeneration(hf.Blip2Config(**_with_qformer(words, text)))
    return model, hf.Blip2Processor(hf.BlipImageProcessorPil(**PIXELS), words)


def _t5(words):
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    return sizes | {"vocab_size": len(words), "decoder_start_token_id": 0, "eos_token_id": 2}


def _instructblip(words, text):
    config = hf.InstructBlipConfig(**_with_qformer(words, text))
    images = hf.BlipImageProcessorPil(**PIXELS)
    processor = hf.InstructBlipProcessor(images, words, tokenizer(), num_query_tokens=2)
    return hf.InstructBlipForConditionalGeneration(config), processor


def instructblip():
    words = tokenizer("<s> $A")
    return _instructblip(words, llama(words))


def instructblip_t5():
    words = tokenizer("$A <eos>")
    return _instructblip(words, hf.T5Config(**_t5(words), initializer_factor=5.0))


def paligemma():
    words, images = tokenizer(), hf.SiglipImageProcessorPil(**PIXELS, image_seq_length=16)
    text = text_settings(words) | LOUD | {"num_key_value_heads": 1, "head_dim": 8}
    config = hf.PaliGemmaConfig(
        vision_config=VISION | {"vision_use_head": False},
        text_config=text,
        image_token_index=3,
        projection_dim=16,
        hidden_size=16,
    )
    return hf.PaliGemmaForConditionalGeneration(config), hf.PaliGemmaProcessor(images, words)


def florence2():
    words = tokenizer("<s> $A <eos>", image_token="<image>")
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    text = {f"{part}_{name}": sizes[name] for part in ("encoder", "decoder") for name in sizes}
    text |= {"d_model": 16, "vocab_size": len(words), "init_std": 0.5}
    vision = {"depths": [1] * 4, "embed_dim": [8] * 4, "num_heads": [1] * 4, "num_groups": [1] * 4}
    config = hf.Florence2Config(
        text_config=text | {"pad_token_id": 0, "bos_token_id": 1},
        vision_config=vision | LOUD | {"projection_dim": 16, "window_size": 2},
        image_token_id=3,
    )
    model = hf.Florence2ForConditionalGeneration(config)
    model.generation_config.num_beams = 3
    return model, hf.Florence2Processor(clip_pixels(image_seq_length=2), words)


def vit_gpt2():
    words = tokenizer()
    decoder = hf.GPT2Config(**text_settings(words), **LOUD)
    config = hf.VisionEncoderDecoderConfig.from_encoder_decoder_configs(
        hf.ViTConfig(**VISION), decoder, decoder_start_token_id=1, eos_token_id=2, pad_token_id=0
    )
    return hf.VisionEncoderDecoderModel(config), hf.ViTImageProcessorPil(**PIXELS), words


def pix2struct():
    words = tokenizer("$A <eos>")
    text = _t5(words) | {"hidden_size": 16, "initializer_factor": 5.0}
    vision = WIDTH | {"num_attention_heads": 2, "d_kv": 8, "d_ff": 32}
    config = hf.Pix2StructConfig(text_config=text, vision_config=vision, **LOUD)
    processor = hf.Pix2StructProcessor(hf.Pix2StructImageProcessorPil(max_patches=4), words)
    return hf.Pix2StructForConditionalGeneration(config), processor


def _qwen(name, processor, vision, **text):
    words = tokenizer("$A", "<|image_pad|>", "<|vision_start|>", "<|vision_end|>", "<|video_pad|>")
    rope = {"rope_type": "default", "mrope_section": [2, 1, 1], "partial_rotary_factor": 1.0}
    text |= text_settings(words) | LOUD | {"num_key_value_heads": 1, "rope_parameters": rope}
    config = getattr(hf, f"{name}Config")(
        text_config=text,
        vision_config=vision | LOUD | {"depth": 1, "num_heads": 2, "hidden_size": 16},
        image_token_id=4,
        vision_start_token_id=5,
        vision_end_token_id=6,
        video_token_id=7,
    )
    images = hf.Qwen2VLImageProcessorPil(
        size={"shortest_edge": 56 * 56, "longest_edge": 12_845_056},
        patch_size=config.vision_config.patch_size,
    )
    template = TEMPLATE.replace("<image>", QWEN_IMAGE)
    model = getattr(hf, f"{name}ForConditionalGeneration")(config)
    return model, for_stills(processor, images, words, chat_template=template)


def qwen2_vl():
    return _qwen("Qwen2VL", hf.Qwen2VLProcessor, {"embed_dim": 16})


NEWER_QWEN = {"out_hidden_size": 16, "intermediate_size": 32}


def qwen2_5_vl():
    return _qwen("Qwen2_5_VL", hf.Qwen2_5_VLProcessor, NEWER_QWEN)


def qwen3_vl():
    vision = NEWER_QWEN | {"deepstack_visual_indexes": [0]}
    return _qwen("Qwen3VL", hf.Qwen3VLProcessor, vision, head_dim=8)


def qwen3_5():
    heads = {f"linear_{part}_head_dim": 8 for part in ("key", "value")}
    heads |= {f"linear_num_{part}_heads": 2 for part in ("key", "value")}
    layers = ["linear_attention", "full_attention"]
    return _qwen(
        "Qwen3_5", hf.Qwen3VLProcessor, NEWER_QWEN, head_dim=8, layer_types=layers, **heads
    )


def gemma3():
    words = tokenizer("<s> $A", image_token="<image>", boi_token="<boi>", eoi_token="<eoi>")
    text = text_settings(words) | LOUD | {"num_key_value_heads": 1, "head_dim": 8}
    config = hf.Gemma3Config(
        text_config=text, vision_config=VISION, mm_tokens_per_image=4, image_token_index=3
    )
    template = "<s>" + TEMPLATE.replace("<image>", "<boi>")
    processor = hf.Gemma3Processor(hf.Gemma3ImageProcessorPil(**PIXELS), words, template, 4)
    return hf.Gemma3ForConditionalGeneration(config), processor


TILES = {"image_grid_pinpoints": [[32, 64], [64, 32], [64, 64]]}


def llava_next():
    words = tokenizer("<s> $A")
    config = hf.LlavaNextConfig(
        vision_config=hf.CLIPVisionConfig(**VISION),
        text_config=llama(words),
        image_token_index=3,
        **TILES,
    )
    images = hf.LlavaNextImageProcessorPil(
        size={"shortest_edge": 32}, crop_size=PIXELS["size"], **TILES
    )
    processor = hf.LlavaNextProcessor(
        images, words, 8, "default", TEMPLATE, num_additional_image_tokens=1
    )
    return hf.LlavaNextForConditionalGeneration(config), processor


def llava_onevision():
    words = tokenizer("$A", "<video>")
    config = hf.LlavaOnevisionConfig(
        vision_config=hf.SiglipVisionConfig(**VISION),
        text_config=llama(words),
        image_token_index=3,
        video_token_index=4,
        **TILES,
    )
    images = hf.LlavaOnevisionImageProcessorPil(**PIXELS, **TILES)
    settings = {"num_image_tokens": 16, "vision_feature_select_strategy": "full"}
    processor = for_stills(
        hf.LlavaOnevisionProcessor, images, words, chat_template=TEMPLATE, **settings
    )
    return hf.LlavaOnevisionForConditionalGeneration(config), processor


def internvl():
    marks = {"start_image_token": "<img>", "end_image_token": "</img>", "video_token": "<video>"}
    words = tokenizer(context_image_token="<image>", **marks)
    config = hf.InternVLConfig(vision_config=VISION, text_config=llama(words), image_token_id=3)
    images = hf.GotOcr2ImageProcessorPil(**PIXELS)
    processor = for_stills(
        hf.InternVLProcessor, images, words, image_seq_length=4, chat_template=TEMPLATE
    )
    return hf.InternVLForConditionalGeneration(config), processor


def smolvlm2():
    words = tiny_models.tokenizer()
    words.add_tokens("<end_of_utterance>", special_tokens=True)
    config = hf.SmolVLMConfig(
        vision_config=VISION, text_config=llama(words), image_token_id=3, pad_token_id=0
    )
    images = hf.SmolVLMImageProcessorPil(max_image_size={"longest_edge": 32})
    # Its files name SmolVLMProcessor, which cannot be made without two more packages.
    named = type("SmolVLMProcessor", (hf.Idefics3Processor,), {})
    return hf.SmolVLMForConditionalGeneration(config), named(images, words, 4, TEMPLATE)


def save(family, folder):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model, *parts = globals()[family]()
        for name, weight in model.named_parameters():
            if any(joint in name for joint in ("connector", "projector", "query_tokens")):
                weight.data.normal_(std=0.5)
    for part in model, *parts:
        part.save_pretrained(folder)
    return str(folder)
