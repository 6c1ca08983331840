const form = document.forms[0];
function reopen() {
  const page = location.href;
  if (page.includes("#")) history.replaceState(null, "", form.action);
  location.replace(page);
}
function submit() {
  form.action = form.action.split("#")[0] + location.hash;
  form.submit();
}
function press() {
  setTimeout(() => document.getElementById("stays").hidden = false, 2000);
  if (top != self || "leadsAway" in form.dataset || !window.fetch) submit();
  else fetch(form.action, {method: "POST", redirect: "manual"}).then(reopen, submit);
  return false;
}
form.onsubmit = press;
if (form.dataset.wait) setTimeout(reopen, form.dataset.wait * 1000);
else if ("automatic" in form.dataset && !navigator.webdriver) {
  try {
    if (Date.now() - sessionStorage.getItem("gatekeeper") > 60000) {
      sessionStorage.setItem("gatekeeper", Date.now());
      press();
    }
  } catch (storageIsOff) {}
}
