"""Hub-style model folders with random weights, made without a download."""

import torch
import transformers as hf
from tokenizers import ByteLevelBPETokenizer

TEXT = (
    "User: Assistant: Describe this photo in one sentence. A a an the small large red green blue "
    "yellow white black mug vase bowl bottle with beside on and table, apple pear lemon, don't."
)
SPECIAL = ["<pad>", "<s>", "<eos>", "<image>", "<fake_token_around_image>", "<global-img>"]
TEMPLATE = (
    "{% for turn in messages %}{{ turn['role'] | capitalize }}:{% for part in turn['content'] %}"
    "{% if part['type'] == 'image' %}<image>{% else %} {{ part['text'] }}{% endif %}"
    "{% endfor %}<eos>{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
)
WIDTH = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
VISION = WIDTH | {"num_attention_heads": 2, "image_size": 32, "patch_size": 8}
PIXELS = {"size": {"height": 32, "width": 32}}


def tokenizer():
    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator([TEXT] * 2, 330, special_tokens=SPECIAL, show_progress=False)
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=pieces._tokenizer,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="<eos>",
        model_input_names=["input_ids", "attention_mask"],
    )


def text_settings(words):
    ids = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    return WIDTH | ids | {"vocab_size": len(words), "num_attention_heads": 2}


def llama(words):
    # Large weights, so that the image and each word change what comes next.
    return hf.LlamaConfig(**text_settings(words), num_key_value_heads=1, initializer_range=0.5)


def idefics3():
    words = tokenizer()
    images = hf.Idefics3ImageProcessorPil(max_image_size={"longest_edge": 32})
    processor = hf.Idefics3Processor(images, words, image_seq_len=4, chat_template=TEMPLATE)
    config = hf.Idefics3Config(
        vision_config=VISION, text_config=llama(words), image_token_id=3, pad_token_id=0
    )
    return hf.Idefics3ForConditionalGeneration(config), processor


def llava():
    words = tokenizer()
    processor = hf.LlavaProcessor(
        hf.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=PIXELS["size"]),
        words,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=TEMPLATE,
    )
    config = hf.LlavaConfig(
        vision_config=hf.CLIPVisionConfig(**VISION), text_config=llama(words), image_token_index=3
    )
    return hf.LlavaForConditionalGeneration(config), processor


def blip():
    words = tokenizer()
    text = text_settings(words) | {"sep_token_id": 2, "encoder_hidden_size": 16}
    config = hf.BlipConfig(vision_config=VISION, text_config=text | {"initializer_range": 0.5})
    processor = hf.BlipProcessor(hf.BlipImageProcessorPil(**PIXELS), words)
    return hf.BlipForConditionalGeneration(config), processor


def blip_vqa():
    special = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]", "yes", "no", "?"]
    words = hf.BertTokenizer({w: id for id, w in enumerate(special + sorted(set(TEXT.split())))})
    text = text_settings(words) | {"sep_token_id": 2, "encoder_hidden_size": 16}
    large = {"initializer_range": 0.5}
    config = hf.BlipConfig(vision_config=VISION | large, text_config=text | large)
    processor = hf.BlipProcessor(hf.BlipImageProcessorPil(**PIXELS), words)
    return hf.BlipForQuestionAnswering(config), processor


def siglip():
    words = tokenizer()
    config = hf.SiglipConfig(vision_config=VISION, text_config=text_settings(words))
    return hf.SiglipModel(config), hf.SiglipProcessor(hf.SiglipImageProcessorPil(**PIXELS), words)


def naflex():
    letters = ["<pad>", "<bos>", "<eos>", "<unk>", "<mask>", *sorted(set(TEXT + "\u2581"))]
    words = hf.Siglip2Tokenizer(
        {letter: id for id, letter in enumerate(letters)}, merges=[], padding_side="right"
    )
    vision = WIDTH | {"num_attention_heads": 2, "num_patches": 16}
    config = hf.Siglip2Config(vision_config=vision, text_config=text_settings(words))
    images = hf.Siglip2ImageProcessorPil()
    return hf.Siglip2Model(config), hf.Siglip2Processor(images, words)


def detr():
    backbone = hf.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], out_indices=[1])
    parts = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    sizes = {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in parts.items()}
    sizes |= {"d_model": 16, "num_queries": 60, "num_labels": 8}
    model = hf.DetrForObjectDetection(hf.DetrConfig(backbone_config=backbone, **sizes))
    for name, weight in model.named_parameters():  # so that boxes differ, and about half are kept
        if weight.ndim == 2:
            weight.data.normal_(std=10 if "query" in name else 0.2)
    return model, hf.DetrImageProcessorPil(size={"shortest_edge": 32, "longest_edge": 48})


def save(family, folder):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model, processor = globals()[family]()
        for name, weight in model.named_parameters():
            if "connector" in name or "projector" in name:
                weight.data.normal_(std=0.5)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
