"""Parse XML and MXL bytes within the size limits, without loading external resources."""

import io
import re
import zipfile
import zlib
from pathlib import PurePosixPath

from lxml import etree

from analysis.errors import ScoreParseError
from analysis.io.musicxml.events import Element
from analysis.score.limits import MAX_FILE_BYTES, MAX_NOTES, MAX_XML_NODES, check_limit

MAX_ARCHIVE_MEMBERS = 10_000
CONTAINER_PATH = "META-INF/container.xml"


def parse_xml(data: bytes) -> Element:
    check_limit(len(data), MAX_FILE_BYTES, "bytes")
    if len(data) > MAX_NOTES:
        check_limit(data.count(b"</note>"), MAX_NOTES, "notes")
        check_limit(data.count(b"<") + data.count(b"="), MAX_XML_NODES, "XML tags and attributes")
    # Keep `collect_ids` enabled: otherwise libxml2 tries to load the DTD.
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_blank_text=True)
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise ScoreParseError(
            f"not readable as XML: {_format_syntax_error(data, error)}"
        ) from error
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise ScoreParseError("the file declares XML entities, which a score does not need")
    etree.strip_elements(root, etree.Entity, with_tail=False)
    return root


def _format_syntax_error(data: bytes, error: etree.XMLSyntaxError) -> str:
    declared = re.match(rb"[^>]*encoding=.(UTF-?(16|32))", data[:100], re.IGNORECASE)
    if declared or "encoding" in error.msg.lower():
        return "its text is not in the encoding that its first line declares; save it as UTF-8"
    if not data.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<"):
        return "it is some other kind of file; export the score as MusicXML"
    return f"it is damaged or cut short; export it again ({' '.join(error.msg.split())[:100]})"


def strip_namespaces(root: Element) -> bool:
    """Remove the namespaces from `root` in place; return whether it had any."""
    if not str(root.tag).startswith("{"):
        return False
    for element in root.iter(etree.Element):
        element.tag = etree.QName(element).localname
    etree.cleanup_namespaces(root)
    return True


def unpack_mxl(data: bytes) -> bytes:
    """Return the score in the MXL archive `data`. Members are read into memory only."""
    check_limit(data.count(b"PK\x01\x02"), MAX_ARCHIVE_MEMBERS, "files in an archive")
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        return _read_member(archive, _find_score_member(archive))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise ScoreParseError("not readable as MXL: the archive is damaged or encrypted") from error


def _find_score_member(archive: zipfile.ZipFile) -> str:
    names = archive.namelist()
    if CONTAINER_PATH in names:
        rootfile = parse_xml(_read_member(archive, CONTAINER_PATH)).find(".//{*}rootfile")
        if rootfile is not None and rootfile.get("full-path") in names:
            return rootfile.attrib["full-path"]
    # Accented names are often encoded differently in the container and the ZIP directory.
    for path, name in zip(map(PurePosixPath, names), names, strict=True):
        is_score = name.lower().endswith((".xml", ".musicxml"))
        if is_score and path.parts[0] not in ("META-INF", "__MACOSX"):
            return name
    raise ScoreParseError("not readable as MXL: the archive holds no MusicXML score")


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    check_limit(member.file_size, MAX_FILE_BYTES, "bytes unpacked")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ScoreParseError(
            f"not readable as MXL: compression {member.compress_type} is not deflate"
        )
    with archive.open(member) as stream:
        return stream.read(MAX_FILE_BYTES)


def convert_to_partwise(root: Element) -> Element:
    """Convert a timewise score to partwise in place; return any other tree unchanged."""
    if root.tag != "score-timewise":
        return root
    root.tag = "score-partwise"
    root.getroottree().docinfo.clear()
    measures = root.findall("measure")
    ids = dict.fromkeys(part.get("id", "") for part in root.iterfind("measure/part"))
    check_limit(len(ids) * len(measures), MAX_NOTES, "bars in all parts together")
    parts = {part_id: etree.SubElement(root, "part", id=part_id) for part_id in ids}
    for measure in measures:
        contents = {part.get("id", ""): list(part) for part in measure.iterchildren("part")}
        for part_id, part in parts.items():
            etree.SubElement(part, "measure", measure.attrib).extend(contents.get(part_id, ()))
        root.remove(measure)
    return root
