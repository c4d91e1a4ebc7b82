//! Arrays, maps, exceptions and interrupts, across JNI.

use bloomline_bindings::{Error, Figures, Result, StatValue, catch_panic, interruptible};
use jni::JNIEnv;
use jni::errors::Result as JniResult;
use jni::objects::{JBooleanArray, JByteArray, JObject, JValue};

const HANDLE: &str = "bloomline/Handle";

/// Converts a failure of JNI itself.
pub trait OrInternal<T> {
    fn or_internal(self) -> Result<T>;
}

impl<T> OrInternal<T> for JniResult<T> {
    fn or_internal(self) -> Result<T> {
        self.map_err(Error::internal)
    }
}

/// Runs the body of a native method, and throws its error or its panic as an exception.
#[inline(always)]
pub fn throwing<'local, T: Default>(
    env: &mut JNIEnv<'local>,
    body: impl FnOnce(&mut JNIEnv<'local>) -> Result<T>,
) -> T {
    catch_panic(|| body(env)).unwrap_or_else(|error| {
        let _an_exception_is_pending_either_way = throw(env, &error);
        T::default()
    })
}

#[cold]
fn throw(env: &mut JNIEnv, error: &Error) -> JniResult<()> {
    // An exception of the JVM, such as `OutOfMemoryError`, is the cause and stays.
    if env.exception_check()? {
        return Ok(());
    }
    let text = env.new_string(error.to_string())?;
    env.call_static_method(HANDLE, "fail", "(Ljava/lang/String;)V", &[(&text).into()]).map(drop)
}

/// Runs a call that may wait for a server. Interrupting the Java thread ends it.
#[inline(never)]
pub fn waiting<T>(env: &JNIEnv, call: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: the copy is used on this thread only, and is dropped before this function returns.
    let mut env = unsafe { JNIEnv::from_raw(env.get_raw()) }.or_internal()?;
    let is_interrupted = move || {
        let answer = env.call_static_method(HANDLE, "isInterrupted", "()Z", &[]);
        answer.and_then(|answer| answer.z()).unwrap_or(true)
    };
    interruptible(is_interrupted, call)
}

/// Fills `bytes` from the start of an array.
#[inline]
pub fn copy_bytes(env: &JNIEnv, array: &JByteArray, bytes: &mut [u8]) -> Result<()> {
    // SAFETY: `i8` has the layout of `u8`.
    let signed = unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len()) };
    env.get_byte_array_region(array, 0, signed).or_internal()
}

pub fn byte_array<'local>(env: &JNIEnv<'local>, bytes: &[u8]) -> Result<JByteArray<'local>> {
    if i32::try_from(bytes.len()).is_err() {
        return Err(Error::invalid_argument("the filter is too large for an array, so use save"));
    }
    env.byte_array_from_slice(bytes).or_internal()
}

pub fn booleans<'local>(
    env: &JNIEnv<'local>,
    flags: Vec<bool>,
) -> JniResult<JBooleanArray<'local>> {
    let flags: Vec<u8> = flags.into_iter().map(u8::from).collect();
    let array = env.new_boolean_array(flags.len() as i32)?;
    env.set_boolean_array_region(&array, 0, &flags).map(|()| array)
}

/// Puts figures into a `Map<String, Object>`.
pub fn fill_map(env: &mut JNIEnv, map: &JObject, figures: Figures) -> JniResult<()> {
    for (name, value) in figures {
        env.with_local_frame(4, |env| {
            let mut boxed = |class: &str, code: char, value: JValue| {
                env.call_static_method(class, "valueOf", format!("({code})L{class};"), &[value])?
                    .l()
            };
            let value = match value {
                StatValue::Count(count) => boxed("java/lang/Long", 'J', (count as i64).into())?,
                StatValue::Rate(rate) => boxed("java/lang/Double", 'D', rate.into())?,
                StatValue::Flag(flag) => boxed("java/lang/Boolean", 'Z', flag.into())?,
                StatValue::Text(text) => env.new_string(text)?.into(),
            };
            let name = env.new_string(name)?;
            let signature = "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;";
            env.call_method(map, "put", signature, &[(&name).into(), (&value).into()]).map(drop)
        })?;
    }
    Ok(())
}
