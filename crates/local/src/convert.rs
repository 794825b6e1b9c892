//! Quantises safetensors weights.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use candle_core::quantized::{GgmlDType, QTensor, gguf_file};
use candle_core::{Device, Tensor};
use safetensors::tensor::Metadata;

use crate::{Failure, Item, News, Result};

/// How far weights are quantised. `docs/local-model.md` compares them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// 4 bits, with 6 for the most sensitive matrices.
    #[default]
    Q4,
    /// 8 bits. Closer to the original, but twice the size, and slow to read prompts without AVX-512.
    Q8,
}

impl Precision {
    fn format_for(self, name: &str, shape: &[usize]) -> GgmlDType {
        let sensitive =
            ["embed_tokens", "lm_head", "v_proj", "down_proj"].iter().any(|part| name.contains(part));
        let wanted = match self {
            Self::Q4 if sensitive => GgmlDType::Q6K,
            Self::Q4 => GgmlDType::Q4K,
            Self::Q8 => GgmlDType::Q8_0,
        };
        // A row must be a whole number of blocks.
        let fits = |format: &GgmlDType| matches!(shape, [_, row] if row % format.block_size() == 0);
        [wanted, GgmlDType::Q8_0].into_iter().find(fits).unwrap_or(GgmlDType::F32)
    }
}

/// Reads one tensor at a time, so the originals are never in memory together.
pub(crate) fn quantise(
    files: &[PathBuf],
    precision: Precision,
    news: &News,
) -> Result<Vec<(String, QTensor)>> {
    let headers = files.iter().map(|path| read_header(path)).collect::<Result<Vec<_>>>()?;
    let total = headers.iter().map(|(_, header)| header.data_len() as u64).sum();
    let (mut quantised, mut done) = (Vec::new(), 0);
    for (mut file, header) in headers {
        for name in header.offset_keys() {
            news.send(Item::Loading("quantising (only this once)".into(), done, total))?;
            let Some(info) = header.info(&name) else { continue };
            let mut bytes = vec![0; info.data_offsets.1 - info.data_offsets.0];
            file.read_exact(&mut bytes)?;
            let tensor = Tensor::from_raw_buffer(&bytes, info.dtype.try_into()?, &info.shape, &Device::Cpu)?;
            let format = precision.format_for(&name, &info.shape);
            quantised.push((name, QTensor::quantize(&tensor, format)?));
            done += bytes.len() as u64;
        }
    }
    Ok(quantised)
}

pub(crate) fn write(tensors: &[(String, QTensor)], path: &Path) -> Result<()> {
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    let mut file = BufWriter::new(File::create(path)?);
    gguf_file::write(&mut file, &[], &tensors)?;
    Ok(file.into_inner()?.sync_all()?)
}

/// Checks that the file is whole, and leaves it at its first tensor.
pub(crate) fn read_header(path: &Path) -> Result<(File, Metadata)> {
    let read = || {
        let (mut file, mut length) = (File::open(path)?, [0; 8]);
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        let header: Metadata = serde_json::from_reader(std::io::BufReader::new((&file).take(length)))?;
        if file.seek(SeekFrom::Start(length.saturating_add(8)))? + header.data_len() as u64
            != file.metadata()?.len()
        {
            return Err(Failure::new("it is cut short"));
        }
        Ok((file, header))
    };
    read().map_err(|failure: Failure| {
        failure.context(format_args!("{} is not a whole safetensors file", path.display()))
    })
}
