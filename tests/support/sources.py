"""A model as C source and in bundles, in the forms that people's tools write."""

import io
import struct
import zipfile

import flatbuffers
import numpy as np


def rows(items, per_row=12, indent="  "):
    items = list(items)
    return ",\n".join(indent + ", ".join(items[at : at + per_row]) for at in range(0, len(items), per_row))


def as_xxd(data, name="net_tflite"):
    values = rows(f"0x{byte:02x}" for byte in data)
    return f"unsigned char {name}[] = {{\n{values}\n}};\nunsigned int {name}_len = {len(data)};\n"


def as_strings(data, escape):
    return "\n".join('  "' + "".join(map(escape, data[at : at + 20])) + '"' for at in range(0, len(data), 20))


def legible(byte):
    named = {10: "\\n", 9: "\\t", 34: '\\"', 39: "\\'", 63: "\\?", 92: "\\\\"}
    return named.get(byte) or (chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}")


def words(data, width):
    return np.frombuffer(data + bytes(-len(data) % width), f"<u{width}").tolist()


STYLES = {
    "xxd": as_xxd,
    "attributes": lambda data: (
        '// Don\'t edit: {0x00}\n#include "net.h"\n#define PLACE(x) __attribute__((section(x)))\n'
        'extern "C" {\nnamespace app {\n/* "old": const char a[] = {28, 0, 0, 0, 84, 70, 76, 51, 0}; */\n'
        f'alignas(16) const uint8_t net[{len(data)}] __attribute__((aligned(16), section(".nn"))) PROGMEM =\n'
        + "{\n"
        + rows((f"0X{byte:02X}" for byte in data), 16).replace("\n", " // row, {1}\n")
        + ",\n};\n}\n}\n"
    ),
    "short hex on one line": lambda data: f"const char net[]={{{','.join(map(hex, data))}}};",
    "signed": lambda data: f"int8_t net[] = {{{rows(map(str, np.frombuffer(data, np.int8)))}}};",
    "octal with casts": lambda data: f"char net[] = {{{rows(f'(char) 0{byte:o}' for byte in data)}}};",
    "characters": lambda data: "char net[] = {" + rows(f"'{legible(byte)}'" for byte in data) + "};",
    "std::array": lambda data: (
        f"constexpr std::array<uint8_t, {len(data)}> net{{{{{rows(f'{byte}u' for byte in data)}}}}};"
    ),
    "words": lambda data: (
        f"static ALIGNED(16) uint32_t net[] = {{{rows(f'{word:#010x}UL' for word in words(data, 4))}}};"
    ),
    "values alone": lambda data: rows(map(hex, data)) + "\n",
    "macro": lambda data: "#define net {" + rows(map(str, data)).replace("\n", " \\\n") + "}\n",
    "hex string": lambda data: "const char *net =\n" + as_strings(data, "\\x{:02x}".format) + ";\n",
    "legible string": lambda data: f"const char net[{len(data) + 1}] =\n{as_strings(data, legible)};\n",
    "continued string": lambda data: (
        'const char net[] = "\\\n' + as_strings(data, legible).replace('"\n  "', "\\\n")[3:] + ";\n"
    ),
    "declared two ways": lambda data: (
        "#ifdef ARM\nconst char net[] ALIGNED = {\n#else\nconst char net[] = {\n#endif\n"
        f"{rows(map(hex, data))}}};"
    ),
    "beside a longer name": lambda data: (
        f"{as_xxd(bytes(40), 'sample_for_net')}const char net[] = {{{rows(map(hex, data))}}};"
    ),
    "among other arrays": lambda data: (
        'const char *labels[] = {"{cat}", "dog /*"};\nconst float mean[] = {0.5f, 1e-3};\n'
        f"{as_xxd(bytes(40), 'sample')}{as_xxd(data)}int main(void) {{ return net_tflite[0] == '\"'; }}\n"
    ),
}


def as_task(members, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    file.write(bytes(2))
    with zipfile.ZipFile(file, "a") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, compression)
    return file.getvalue()


def as_litertlm(models, block=1024):
    """Sections of models by type, after one of a tokenizer, as litertlm_header_schema.fbs lays them out."""
    builder, sections, body = flatbuffers.Builder(), [], b""

    def table(*fields):
        builder.StartObject(len(fields))
        for slot, (kind, value) in enumerate(fields):
            getattr(builder, f"Prepend{kind}Slot")(slot, value, 0)
        return builder.EndObject()

    def offset(value):
        return "UOffsetTRelative", value

    def vector(tables):
        builder.StartVector(4, len(tables), 4)
        for one in reversed(tables):
            builder.PrependUOffsetTRelative(one)
        return offset(builder.EndVector())

    for name, data in {"": b"tokens", **models}.items():
        key, value = builder.CreateString("model_type"), table(offset(builder.CreateString(name)))
        items = vector([table(offset(key), ("Uint8", 9), offset(value))])
        span = ("Uint64", block + len(body)), ("Uint64", block + len(body) + len(data))
        sections.append(table(items, *span, ("Uint8", 3 if name else 4)))
        body += data + bytes(-len(data) % 16)
    builder.Finish(table(offset(0), offset(table(vector(sections)))))
    header = bytes(builder.Output())
    start = b"LITERTLM" + struct.pack("<3I4xQ", 1, 5, 0, 32 + len(header))
    return (start + header).ljust(block, b"\0") + body
